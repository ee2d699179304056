// SPDX-License-Identifier: MIT
// A reader's time with one writer: taking frames, waiting for them, and counting them.
#pragma once

#include "os/socket.hpp"
#include "ring/reader/holds.hpp"
#include "ring/reader/link.hpp"

namespace gpubuf::impl {

/// The owner must not use or destroy this in a forked child.
class Session {
public:
    enum class Took { frame, nothing, end };

    /// A description that the caller never sees must keep the losses for a later one.
    enum class Losses { report, keep };

    /// `format` is a copy of the ring's, which outlives this.
    Session(Subscription subscription, const gpubuf_reader_options &options, uint64_t epoch,
            const gpubuf_format &format);

    [[nodiscard]] const Link &link() const noexcept { return link_; }
    [[nodiscard]] const RingMemory &memory() const noexcept { return *link_->memory; }
    [[nodiscard]] const gpubuf_format &format() const noexcept { return format_; }
    [[nodiscard]] uint64_t epoch() const noexcept { return epoch_; }
    [[nodiscard]] bool is_early() const noexcept { return audience_ == Audience::early; }
    [[nodiscard]] bool gets_only_damaged() const noexcept { return gets_only_damaged_; }
    [[nodiscard]] Holds &holds() noexcept { return holds_; }

    Took next(int64_t timeout_ns, gpubuf_frame &frame);

    /// Throws whatever ended the stream.
    [[noreturn]] void fail_over() const;
    [[nodiscard]] bool ended_normally() const noexcept {
        return control()->end_status == GPUBUF_END;
    }

    /// Returns false after the timeout, and otherwise makes an early frame's description final.
    /// Throws if the frame is cut, or is damaged and not wanted.
    bool wait_published(gpubuf_frame &frame, int64_t timeout_ns, Losses losses = Losses::report);
    void stop() noexcept;

    /// From now on, the flag or the link's socket is readable whenever next() would not wait. The
    /// writer sends a byte to the socket, and the flag is for a frame that came before it was asked
    /// to. Null ends this.
    void signal_through(PollableFlag *flag) noexcept;

    [[nodiscard]] gpubuf_reader_stats stats() const noexcept;

    /// Those of stats().dropped that no frame has reported.
    [[nodiscard]] uint64_t unreported_drops() const noexcept;

    void release_in_child() noexcept { link_.release_in_child(); }

private:
    using Mailbox = ControlHeader::Mailbox;

    [[nodiscard]] const Control &control() const noexcept { return memory().control; }
    [[nodiscard]] bool is_held_back() const noexcept;
    [[nodiscard]] bool has_frame() const noexcept;
    [[nodiscard]] bool has_news() const noexcept;
    [[nodiscard]] bool is_over() const noexcept;
    [[nodiscard]] bool spin(const Deadline &deadline) noexcept;
    [[nodiscard]] bool sleep(const Deadline &deadline) const noexcept;
    Took take(gpubuf_frame &frame);
    uint64_t acknowledge_skip() noexcept;
    bool take_offer(gpubuf_frame &frame);
    bool take_share(gpubuf_frame &frame, bool was_over);
    [[nodiscard]] uint64_t drops_of_member() const noexcept;
    [[nodiscard]] uint64_t pending_of_member() const noexcept;
    bool take_in_order(gpubuf_frame &frame);
    bool deliver(uint64_t number, const Record &record, gpubuf_frame &frame);
    void check(const Record &record) const;
    void describe(const Record &record, bool published, gpubuf_frame &frame) noexcept;
    bool ask() const noexcept;
    void update_readiness() noexcept;
    void resume() noexcept;

    const bool member_; // of a group
    const bool latest_; // or a member: it takes offers
    const bool keeps_damaged_;
    const Audience audience_;
    const std::chrono::nanoseconds spin_;
    const uint64_t epoch_;
    const gpubuf_format &format_;
    Link link_;
    const bool skippable_;
    Mailbox &mailbox_;
    const size_t group_ = mailbox_.group % GPUBUF_MAX_READERS;

    mutable std::mutex mutex_; // guards the rest
    std::atomic<uint64_t>
        next_sequence_; // in the audience's numbers; also read without the lock, while waiting
    std::atomic<size_t> next_place_;    // where an every-frame reader finds that frame; likewise
    std::atomic<bool> stopped_ = false; // likewise
    std::atomic<Clock::time_point> waiting_since_{}; // likewise; zero while not waiting
    std::atomic<bool> gets_only_damaged_ = false;    // likewise; since the last frame that it gave
    uint64_t delivered_ = 0;
    uint64_t damaged_ = 0;
    mutable uint64_t group_drops_ = 0; // those of its group's that this member counts
    uint64_t reported_drops_ = 0;
    uint64_t total_lost_at_source_;
    uint64_t total_lost_to_stall_;
    PollableFlag *ready_ = nullptr;

    Holds holds_; // last, so that its fences drain before the reader leaves
};

} // namespace gpubuf::impl
