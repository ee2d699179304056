// SPDX-License-Identifier: MIT
#include "shared_ring.hpp"

namespace gst {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::milliseconds short_while{20};

GQuark loan_key() {
    static const GQuark key = g_quark_from_static_string("gpubuf-loan");
    return key;
}

} // namespace

struct SharedRing::Loan {
    std::shared_ptr<SharedRing> lender;
    size_t index;
    bool to_upstream;
    bool published = false;
};

SharedRing::SharedRing(gpubuf::Ring ring, GstPad *pad)
    : format_{ring.format()}, most_lent_{static_cast<unsigned>(ring.stats().slot_count - 2)},
      is_live_{(ring.report().flags & GPUBUF_REPORT_LIVE) != 0}, pad_{GST_PAD(gst_object_ref(pad))},
      ring_{std::move(ring)} {}

// The lock is recursive, so this also holds if upstream runs on the sink's own thread.
bool SharedRing::is_sink_idle() const {
    const bool idle = GST_PAD_STREAM_TRYLOCK(pad_.get());
    if (idle) {
        GST_PAD_STREAM_UNLOCK(pad_.get());
    }
    return idle;
}

// With slots to spare, a ring that is not live is usually just waiting for a slow reader. A live
// one takes a frame back from a stuck reader only for the sink's own copy.
void SharedRing::note_refusal() {
    constexpr unsigned patience = 1s / short_while;
    const std::lock_guard lock{upstream_mutex_};
    refusals_ = lent_to_upstream_ != 0 && is_sink_idle() ? refusals_ + 1 : 0;
    if (refusals_ >= (lent_to_upstream_ >= most_lent_ || is_live_ ? 1 : patience)) {
        lends_ = false;
    }
}

bool SharedRing::reserve_for_upstream() {
    std::unique_lock lock{upstream_mutex_};
    const bool has_room = upstream_has_room_.wait_for(
        lock, short_while, [this] { return lent_to_upstream_ < most_lent_; });
    lent_to_upstream_ += has_room ? 1 : 0;
    return has_room;
}

void SharedRing::unreserve() noexcept {
    const std::lock_guard lock{upstream_mutex_};
    --lent_to_upstream_;
    upstream_has_room_.notify_one();
}

GstMemory *SharedRing::lend(bool to_upstream) {
    if (to_upstream && !reserve_for_upstream()) {
        note_refusal();
        return nullptr;
    }
    const std::shared_lock lock{ring_mutex_};
    gpubuf_slot slot{};
    if (closed_ ||
        gpubuf_ring_acquire(ring_->handle(), std::chrono::nanoseconds{short_while}.count(),
                            &slot) != GPUBUF_OK) {
        if (to_upstream) {
            unreserve();
            note_refusal();
        }
        return nullptr;
    }

    refusals_ = 0;
    ++loans_;
    auto *loan = new Loan{shared_from_this(), slot.index, to_upstream};
    const auto size = static_cast<gsize>(format_.frame_size);
    GstMemory *memory =
        gst_memory_new_wrapped(GstMemoryFlags{}, slot.host, size, 0, size, loan, [](gpointer data) {
            const std::unique_ptr<Loan> ended{static_cast<Loan *>(data)};
            ended->lender->take_back(*ended);
        });
    gst_mini_object_set_qdata(GST_MINI_OBJECT(memory), loan_key(), loan, nullptr);
    return memory;
}

void SharedRing::take_back(const Loan &loan) noexcept {
    if (const std::shared_lock lock{ring_mutex_}; ring_) {
        gpubuf_ring_release(ring_->handle(), loan.index);
    }
    --loans_;
    if (loan.to_upstream) {
        unreserve();
    }
}

bool SharedRing::publish(GstMemory *memory, gpubuf_publish_options options) {
    auto *loan =
        static_cast<Loan *>(gst_mini_object_get_qdata(GST_MINI_OBJECT(memory), loan_key()));
    if (loan == nullptr || loan->lender.get() != this || memory->offset != 0 ||
        memory->size != format_.frame_size || std::exchange(loan->published, true)) {
        return false;
    }
    GST_MINI_OBJECT_FLAG_SET(memory, GST_MEMORY_FLAG_READONLY);
    options.flags |= GPUBUF_PUBLISH_KEEP;
    const std::shared_lock lock{ring_mutex_};
    if (gpubuf_ring_publish(ring_.value().handle(), loan->index, &options) != GPUBUF_OK) {
        throw std::runtime_error{gpubuf_last_error()};
    }
    return true;
}

bool SharedRing::wait_for_readers(unsigned count) {
    const std::shared_lock lock{ring_mutex_};
    return ring_.value().wait_for_readers(count, short_while);
}

// Only destroying a ring frees its socket, and a reader is what keeps its memory after that.
void SharedRing::close(const char *error) {
    if (closed_.exchange(true)) {
        return;
    }
    gpubuf_ring_end(ring_->handle(), error != nullptr ? GPUBUF_ERROR_SYSTEM : GPUBUF_OK, error);
    const std::unique_lock lock{ring_mutex_};
    try {
        if (loans_ != 0) {
            keeper_.emplace(ring_->reader());
        }
        ring_.reset();
    } catch (const gpubuf::Error &) {
        return; // it has all the readers that it can, so the socket lasts as long as the loans
    }
}

} // namespace gst
