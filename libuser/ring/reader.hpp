// SPDX-License-Identifier: MIT
// A ring's reader: taking frames, waiting for them, and counting them.
#pragma once

#include "os/socket.hpp"
#include "ring/holds.hpp"
#include "ring/link.hpp"

namespace gpubuf::impl {

/// The owner must not use or destroy this in a forked child.
class Reader {
public:
    Reader(Subscription subscription, const gpubuf_reader_options &options);

    [[nodiscard]] const RingMemory &memory() const noexcept { return *link_->memory; }
    [[nodiscard]] Holds &holds() noexcept { return holds_; }

    /// Returns false after the timeout. Throws at the end of the stream, whatever ended it.
    bool next(int64_t timeout_ns, gpubuf_frame &frame);

    /// Returns false after the timeout, and otherwise makes an early frame's description final.
    bool wait_published(gpubuf_frame &frame, int64_t timeout_ns);
    void stop() noexcept;
    int fd();
    [[nodiscard]] gpubuf_reader_stats stats() const noexcept;

    void release_in_child() noexcept { link_.release_in_child(); }

private:
    [[nodiscard]] const Control &control() const noexcept { return memory().control; }
    [[nodiscard]] std::atomic<uint32_t> &mailbox() const noexcept;
    [[nodiscard]] bool has_frame() const noexcept;
    [[nodiscard]] bool is_over() const noexcept;
    [[nodiscard]] bool spin(const Deadline &deadline) noexcept;
    [[nodiscard]] bool sleep(const Deadline &deadline) const noexcept;
    bool take(gpubuf_frame &frame);
    void deliver(uint64_t number, const Record &record, gpubuf_frame &frame);
    void check(const Record &record) const;
    void describe(const Record &record, bool published, gpubuf_frame &frame) noexcept;
    void update_readiness() noexcept;
    [[noreturn]] void fail_over() const;

    const bool latest_;
    const Audience audience_;
    const std::chrono::nanoseconds spin_;
    Link link_;
    Holds holds_; // after the link, so that the fences drain before the reader leaves

    mutable std::mutex mutex_; // guards the rest
    std::atomic<uint64_t>
        next_sequence_; // in the audience's numbers; also read without the lock, while waiting
    std::atomic<size_t> next_place_;    // where an every-frame reader finds that frame; likewise
    std::atomic<bool> stopped_ = false; // likewise
    std::atomic<Clock::time_point> waiting_since_{}; // likewise; the epoch while not waiting
    uint64_t delivered_ = 0;
    uint64_t total_lost_at_source_;
    uint64_t total_lost_to_stall_;

    // The fd for poll(). The writer sends a byte to the socket; the reader raises the flag for a
    // frame that came before it asked for that.
    std::optional<Readiness> readiness_;
};

} // namespace gpubuf::impl
