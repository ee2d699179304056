// SPDX-License-Identifier: MIT
#include "ring/reader.hpp"

#include "format/format.hpp"
#include "os/error.hpp"
#include "os/trace.hpp"

namespace gpubuf::impl {
namespace {

[[noreturn]] void fail_corrupt() {
    fail(GPUBUF_ERROR_PROTOCOL,
         "the ring's control block is corrupt: some process that reads it has overwritten it");
}

} // namespace

Reader::Reader(Subscription subscription, const gpubuf_reader_options &options)
    : latest_{options.mode == GPUBUF_READ_LATEST}, audience_{audience_of(options)},
      spin_{spin_of(options)}, link_{std::move(subscription)}, holds_{link_, options},
      next_sequence_{link_->admission.first_sequence},
      next_place_{static_cast<size_t>(next_sequence_ % control().slot_count())},
      total_lost_at_source_{link_->admission.total_lost_at_source},
      total_lost_to_stall_{link_->admission.total_lost_to_stall} {}

std::atomic<uint32_t> &Reader::mailbox() const noexcept {
    return control()->mailboxes[static_cast<size_t>(link_->admission.reader_id)].offer;
}

bool Reader::has_frame() const noexcept {
    if (latest_) {
        return mailbox() != 0;
    }
    // In this order, and at least rather than equal: another thread may be taking frames meanwhile.
    const uint64_t wanted = next_sequence_.load(std::memory_order_acquire);
    const Posting &posting =
        control().in_order(audience_, next_place_.load(std::memory_order_relaxed));
    return static_cast<int64_t>(posting.sequence() - wanted) >= 0;
}

bool Reader::is_over() const noexcept {
    return stopped_ || control()->end_status != 0 || link_.hung_up();
}

bool Reader::spin(const Deadline &deadline) noexcept {
    constexpr int looks_between_clocks = 1024;
    if (spin_.count() == 0) {
        return false;
    }
    // Counted from the first wait for this frame, so that a caller who waits in slices can sleep.
    const Clock::time_point now = Clock::now();
    Clock::time_point since = waiting_since_.load(std::memory_order_relaxed);
    if (since == Clock::time_point{}) {
        waiting_since_.store(since = now, std::memory_order_relaxed);
    }
    const auto left = spin_ - std::max(now - since, Clock::duration{});
    if (left.count() <= 0) {
        return false;
    }
    for (const Deadline limit = deadline.within(left); !limit.passed() && !is_over();) {
        for (int look = 0; look < looks_between_clocks; ++look) {
            if (has_frame()) {
                return true;
            }
        }
    }
    return false;
}

bool Reader::next(int64_t timeout_ns, gpubuf_frame &frame) {
    // Now rather than between a publish and the return.
    std::copy_n(memory().format.planes, GPUBUF_MAX_PLANES, frame.planes);
    if (take(frame)) {
        return true;
    }
    if (timeout_ns == 0 && !is_over()) {
        return false;
    }

    const Deadline deadline{timeout_ns};
    while (spin(deadline) || sleep(deadline)) {
        if (take(frame)) {
            return true;
        }
        if (deadline.passed() && !is_over()) {
            break;
        }
    }
    return false;
}

bool Reader::sleep(const Deadline &deadline) const noexcept {
    const TraceRange range{"wait for a frame"};
    return control()->frame_published.wait(deadline, [this] { return has_frame() || is_over(); });
}

bool Reader::take(gpubuf_frame &frame) {
    const std::lock_guard lock{mutex_};
    const bool was_over = is_over(); // first, so that a last frame is not missed
    bool found = !stopped_ && has_frame();
    const uint32_t offer = found && latest_ ? mailbox().exchange(0) : 0;
    if (latest_ && offer == 0 && audience_ == Audience::early) {
        found = false; // the writer withdraws a frame that it abandons
    }
    if (found && latest_) {
        const size_t slot = offer - size_t{1};
        if (slot >= control().slot_count()) {
            fail_corrupt();
        }
        const Posting &posting = control().contents(audience_, slot);
        const uint64_t number = posting.sequence();
        deliver(number, posting.record(), frame);
    } else if (found) {
        const Posting &posting = control().in_order(audience_, next_place_);
        if (posting.sequence() != next_sequence_) {
            fail_corrupt();
        }
        deliver(next_sequence_, posting.record(), frame);
    } else if (was_over) {
        fail_over();
    }

    if (readiness_) {
        update_readiness();
    }
    return found;
}

// Every reader can write to the record, so nothing in it may lead outside the slot.
void Reader::check(const Record &record) const {
    const gpubuf_format &format = memory().format;
    for (size_t i = 0; i < format.plane_count; ++i) {
        if (record.plane_shifts[i] != 0) {
            gpubuf_plane plane = format.planes[i];
            plane.offset += record.plane_shifts[i];
            if (!fits(plane, format.frame_size)) {
                fail_corrupt();
            }
        }
    }
    if (record.slot >= control().slot_count() || record.bytes_used > format.frame_size ||
        (record.flags & ~GPUBUF_FRAME_DAMAGED) != 0) {
        fail_corrupt();
    }
}

// An early frame is described twice: when it begins, and when it is published.
void Reader::describe(const Record &record, bool published, gpubuf_frame &frame) noexcept {
    const gpubuf_format &format = memory().format;
    for (size_t i = 0; i < format.plane_count; ++i) {
        frame.planes[i].offset = format.planes[i].offset + record.plane_shifts[i];
    }
    frame.flags = record.flags;
    // The writer does this too, for older readers, unless it is older itself.
    if (record.bytes_used != format.frame_size &&
        !covers(record.bytes_used, {frame.planes, format.plane_count})) {
        frame.flags |= GPUBUF_FRAME_DAMAGED;
    }
    frame.timestamp_ns = record.timestamp_ns;
    frame.bytes_used = record.bytes_used;
    const auto meta =
        published ? memory().metadata.read(frame.slot_index) : std::span<const std::byte>{};
    frame.meta = meta.data();
    frame.meta_size = meta.size();

    // Early frames can be published in another order than they began, so totals can go back.
    const auto rise = [this](uint64_t &known, uint64_t total) {
        const bool older = audience_ == Audience::early && total < known;
        return older ? 0 : total - std::exchange(known, total);
    };
    frame.lost_at_source += rise(total_lost_at_source_, record.total_lost_at_source);
    frame.lost_to_stall += rise(total_lost_to_stall_, record.total_lost_to_stall);
}

// `number` is the frame's sequence number, unless the reader is early.
void Reader::deliver(uint64_t number, const Record &record, gpubuf_frame &frame) {
    check(record);
    const bool early = audience_ == Audience::early;
    const bool arriving = early && control().early(record.slot).outcome != EarlySlot::published;
    std::optional<Record> outcome;
    frame.sequence = number;
    if (arriving) {
        frame.sequence = control().early(record.slot).expected_sequence;
    } else if (early) {
        frame.sequence = control()[record.slot].contents.sequence();
        check(outcome.emplace(control()[record.slot].contents.record()));
    }
    if (number < next_sequence_ || number == Posting::none ||
        !holds_.begin(record.slot, frame.sequence)) {
        fail_corrupt();
    }
    if (early) {
        holds_.arrivals().open(record.slot);
    }

    frame.dropped = number - next_sequence_;
    frame.lost_at_source = frame.lost_to_stall = 0;
    frame.slot_index = record.slot;
    frame.host = memory().buffer->host(record.slot * memory().stride);
    describe(outcome ? *outcome : record, !arriving, frame);

    next_place_.store(control().place_after(next_place_), std::memory_order_relaxed);
    next_sequence_.store(number + 1, std::memory_order_release);
    ++delivered_;
    waiting_since_.store({}, std::memory_order_relaxed);
}

bool Reader::wait_published(gpubuf_frame &frame, int64_t timeout_ns) {
    holds_.require(frame);
    if (audience_ != Audience::early) {
        return true;
    }
    try {
        if (!holds_.arrivals().wait_published(frame, timeout_ns)) {
            return false;
        }
    } catch (const Failure &) {
        frame.flags |= GPUBUF_FRAME_DAMAGED;
        throw;
    }

    const Posting &posting = control()[static_cast<size_t>(frame.slot_index)].contents;
    const uint64_t sequence = posting.sequence();
    const Record record = posting.record();
    check(record);
    holds_.renumber(frame, sequence);
    frame.sequence = sequence;
    const std::lock_guard lock{mutex_};
    describe(record, true, frame);
    return true;
}

// The writer works out which slots this frees, so that no publish can fall between two steps.
void Reader::stop() noexcept {
    holds_.arrivals().stop();
    {
        const std::lock_guard lock{mutex_};
        stopped_ = true;
        control()->mailboxes[static_cast<size_t>(link_->admission.reader_id)].stopped_at =
            next_sequence_.load();
        control()->stopped |= reader_bit(link_->admission.reader_id);
        if (readiness_) {
            readiness_->flag.raise();
        }
    }
    control()->slot_released.notify();
    control()->frame_published.wake();
}

void Reader::fail_over() const {
    if (stopped_) {
        fail(GPUBUF_END, "the reader has been stopped");
    }
    const int32_t status = control()->end_status;
    if (status == 0) {
        fail(GPUBUF_ERROR_NO_WRITER, "the ring's writer has died; frames that are held stay valid",
             ", and a new reader can connect once it runs again");
    }
    const std::string message{control()->end_message.begin(), control()->end_message.end()};
    // No writer ends with a timeout, which would have the caller try again for ever.
    if (status > 0 || status < GPUBUF_END || status == GPUBUF_ERROR_TIMEOUT || message[0] == '\0') {
        fail_corrupt();
    }
    fail(static_cast<gpubuf_status>(status), printable(message.c_str()));
}

int Reader::fd() {
    const std::lock_guard lock{mutex_};
    if (!readiness_) {
        readiness_.emplace(link_->socket.get());
        update_readiness();
    }
    return readiness_->fd();
}

// Asks for a wake-up byte before the last look, so that no frame falls between the two.
void Reader::update_readiness() noexcept {
    if (!has_frame()) {
        readiness_->flag.lower();
        link_.drain();
        control()->polling |= reader_bit(link_->admission.reader_id);
    }
    if (has_frame() || is_over()) {
        readiness_->flag.raise();
    }
}

gpubuf_reader_stats Reader::stats() const noexcept {
    const std::lock_guard lock{mutex_};
    const Admission &admission = link_->admission;
    const uint64_t end = std::max<uint64_t>(control().posted(audience_), next_sequence_);
    // A latest-frame reader will get the last of the unseen frames, or a newer one.
    const uint64_t unseen = end - next_sequence_;
    const bool withdrawn = latest_ && audience_ == Audience::early && mailbox() == 0;
    const uint64_t pending = stopped_ || withdrawn ? 0
                             : latest_             ? std::min<uint64_t>(unseen, 1)
                                                   : unseen;
    return {.struct_size = 0,
            .held = holds_.count(),
            .published = end - admission.first_sequence,
            .delivered = delivered_,
            .dropped = end - admission.first_sequence - delivered_ - pending,
            .pending = pending,
            .lost_at_source = total_lost_at_source_ - admission.total_lost_at_source,
            .lost_to_stall = total_lost_to_stall_ - admission.total_lost_to_stall};
}

} // namespace gpubuf::impl
