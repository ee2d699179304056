// SPDX-License-Identifier: MIT
// A writer and readers of both modes take steps in any order, and between the steps another reader
// scribbles on the control block. Until it does, every frame and count must be exact. After that,
// frames must stay inside their slots, and the ring must be sound again once those readers leave.
#include "ring.hpp"

namespace {

using namespace fuzz;

// What the writer has really done.
struct Truth {
    size_t slots;
    uint64_t published = 0;
    bool ended = false;
    bool scribbled = false;
};

class WatchedReader {
public:
    WatchedReader(const gpubuf::Ring &ring, const Truth &truth, bool latest)
        : truth_{truth}, latest_{latest}, first_{truth.published}, next_{first_},
          reader_{ring.reader({.mode = latest ? gpubuf::ReadMode::latest : gpubuf::ReadMode::every,
                               .spin = std::chrono::nanoseconds{latest ? 0 : 1},
                               .keep_damaged = true})} {}

    void take(int64_t timeout_ns) {
        gpubuf_frame frame{};
        const int status = next_frame(reader_, timeout_ns, frame);
        REQUIRE(!stopped_ || status == GPUBUF_END);
        if (!truth_.scribbled) {
            const bool is_over = stopped_ || truth_.ended;
            REQUIRE(status == (has_frame() ? GPUBUF_OK
                               : is_over   ? GPUBUF_END
                                           : GPUBUF_ERROR_TIMEOUT));
        }
        if (status != GPUBUF_OK) {
            return;
        }
        check_bounds(frame, reader_, truth_.slots);
        REQUIRE(frame.sequence >= next_ && frame.sequence != UINT64_MAX);
        REQUIRE(frame.dropped == frame.sequence - next_ && (latest_ || frame.dropped == 0));
        REQUIRE(truth_.scribbled || !latest_ || frame.sequence == truth_.published - 1);
        REQUIRE(std::ranges::count(held_, frame.slot_index, &gpubuf_frame::slot_index) == 0);
        next_ = frame.sequence + 1;
        held_.push_back(frame);
    }

    void release(size_t choice) {
        if (!held_.empty()) {
            const auto frame = held_.begin() + static_cast<ptrdiff_t>(choice % held_.size());
            REQUIRE(gpubuf_reader_release(reader_.handle(), &*frame) == GPUBUF_OK);
            held_.erase(frame);
        }
    }

    void stop() {
        reader_.stop();
        stopped_ = true;
    }

    void poll_fd() {
        pollfd fd{reader_.fd(), POLLIN, 0};
        const bool must_be_readable =
            stopped_ || (!truth_.scribbled && (has_frame() || truth_.ended));
        REQUIRE(poll(&fd, 1, 0) == 1 || !must_be_readable);
    }

    /// Checks its frames and counts, and returns a bit for each slot that it keeps from the writer.
    [[nodiscard]] unsigned audit(const std::vector<size_t> &slot_of_frame) const {
        const gpubuf::ReaderStats stats = reader_.stats();
        REQUIRE(stats.published == truth_.published - first_ && stats.held == held_.size());
        unsigned kept = 0;
        for (const gpubuf_frame &frame : held_) {
            REQUIRE(*static_cast<const uint64_t *>(frame.host) == frame.sequence);
            kept |= 1U << frame.slot_index;
        }
        const uint64_t pending = !has_frame() ? 0 : latest_ ? 1 : truth_.published - next_;
        REQUIRE(stats.pending == pending);
        for (const size_t slot : std::span{slot_of_frame}.last(pending)) {
            kept |= 1U << slot;
        }
        return kept;
    }

private:
    [[nodiscard]] bool has_frame() const { return !stopped_ && next_ < truth_.published; }

    const Truth &truth_;
    const bool latest_;
    const uint64_t first_;
    uint64_t next_;
    bool stopped_ = false;
    gpubuf::Reader reader_;
    std::vector<gpubuf_frame> held_;
};

// It has been offered the ring, and joins when it first scribbles.
class Scribbler {
public:
    explicit Scribbler(size_t slots) : control_{offered_control(), slots} {}

    void scribble(Choices &choices) {
        if (!std::exchange(joined_, true)) {
            gpubuf::impl::Join join{choices.flag()};
            join.group[0] = choices.flag() ? 'g' : '\0';
            Message{bytes_of(join)}.send(socket_);
            REQUIRE(Message::receive(socket_).bytes.size() == sizeof(gpubuf::impl::Reply));
        }
        control_.scribble(choices);
    }

private:
    Fd offered_control() {
        Message{bytes_of(gpubuf::impl::Hello{})}.send(socket_);
        return std::move(Message::receive(socket_).fds.at(1));
    }

    Fd socket_ = open_socket(connect);
    ControlBlock control_;
    bool joined_ = false;
};

class Run {
public:
    Run(gpubuf::Ring &ring, Truth &truth) : ring_{ring}, truth_{truth}, scribbler_{truth.slots} {}

    void step(Choices &choices) {
        const size_t step = choices.below(64);
        const size_t which = choices.below(256);
        if (step < 16) {
            write(step, which);
        } else if (step < 48) {
            read(step - 16, which);
        } else if (step < 63) {
            truth_.scribbled = true;
            scribbler_.scribble(choices);
        } else if (which == 0) {
            ring_.end();
            truth_.ended = true;
        }
        REQUIRE(ring_.stats().published == truth_.published);
        if (!truth_.scribbled) {
            REQUIRE(std::cmp_equal(ring_.stats().slots_in_use, std::popcount(kept_slots())));
        }
    }

private:
    void write(size_t step, size_t which) {
        if (truth_.ended) {
            gpubuf_slot slot{};
            REQUIRE(gpubuf_ring_acquire(ring_.handle(), 0, &slot) == GPUBUF_END);
            return;
        }
        if (step < 12) {
            acquire();
        }
        if (step >= 2 && !acquired_.empty()) {
            std::swap(acquired_[which % acquired_.size()], acquired_.back());
            if (step != 15) {
                slot_of_frame_.push_back(acquired_.back().index());
                publish(ring_, std::move(acquired_.back()));
                ++truth_.published;
            }
            acquired_.pop_back();
        }
    }

    void acquire() {
        unsigned taken = truth_.scribbled ? 0 : kept_slots();
        for (const gpubuf::RingSlot &slot : acquired_) {
            taken |= 1U << slot.index();
        }
        if (auto slot = ring_.try_acquire()) {
            REQUIRE(slot->index() < truth_.slots && (taken >> slot->index() & 1) == 0);
            acquired_.push_back(std::move(*slot));
        } else {
            REQUIRE(truth_.scribbled || std::cmp_equal(std::popcount(taken), truth_.slots));
        }
    }

    void read(size_t step, size_t which) {
        std::optional<WatchedReader> &reader = readers_[which % readers_.size()];
        which /= readers_.size();
        if (!reader) {
            reader.emplace(ring_, truth_, which % 2 != 0);
        } else if (step < 16) {
            reader->take(step == 0 ? 1000 : 0);
        } else if (step < 26) {
            reader->release(which);
        } else if (step < 28) {
            reader->poll_fd();
        } else if (step < 30) {
            reader->stop();
        } else {
            reader.reset();
        }
    }

    [[nodiscard]] unsigned kept_slots() const {
        unsigned kept = 0;
        for (const auto &reader : readers_) {
            kept |= reader ? reader->audit(slot_of_frame_) : 0;
        }
        return kept;
    }

    gpubuf::Ring &ring_;
    Truth &truth_;
    Scribbler scribbler_;
    std::vector<gpubuf::RingSlot> acquired_;
    std::vector<size_t> slot_of_frame_;
    std::array<std::optional<WatchedReader>, 4> readers_;
};

} // namespace

FUZZER(scribble_on_a_live_ring) {
    const int fds_before = open_fds();
    {
        Choices choices{bytes};
        Truth truth{.slots = 2 + choices.below(4)};
        gpubuf::Ring ring = shared_ring(truth.slots);
        const int fds_of_the_ring = open_fds();
        for (Run run{ring, truth}; !choices.done();) {
            run.step(choices);
        }
        await([&] { return open_fds() == fds_of_the_ring; });
        if (truth.ended) {
            gpubuf::Reader late = ring.reader();
            REQUIRE(!late.try_next() && late.ended());
        } else {
            check_recovery(ring);
        }
    }
    REQUIRE(open_fds() == fds_before);
}
