// SPDX-License-Identifier: MIT
// How much of each of a reader's frames has arrived, and waiting for more.
//
// A kernel that waits polls the frame's progress word, and a cancel word that is private to this
// reader. A stream wait can watch only one word, and is cancelled by raising it, so it watches a
// private copy of the count. A thread keeps that copy up to date, and sets both when no more bytes
// will come. It never calls CUDA, and neither does anything that holds its lock, so a blocked
// driver cannot keep a stream waiting.
#pragma once

#include "cuda/wait_words.hpp"
#include "ring/reader/link.hpp"
#include "ring/reader/look_schedule.hpp"
#include "ring/shared/stream_inputs.hpp"

namespace gpubuf::impl {

/// Calls that take a frame need the reader to hold it.
class Arrivals {
public:
    Arrivals(const Link &link, const gpubuf_reader_options &options);
    Arrivals(const Arrivals &) = delete;
    Arrivals &operator=(const Arrivals &) = delete;
    ~Arrivals();

    /// An early reader takes the slot, the caller releases it, and its streams have finished.
    void open(size_t slot) noexcept;
    void release(size_t slot) noexcept;
    void close(size_t slot) noexcept;

    /// Cancels every wait, now and later.
    void stop() noexcept;

    uint64_t arrived(const gpubuf_frame &frame) noexcept;

    /// Both return false after the timeout, and throw GPUBUF_ERROR_INCOMPLETE.
    bool wait_bytes(const gpubuf_frame &frame, uint64_t bytes, int64_t timeout_ns);
    bool wait_published(const gpubuf_frame &frame, int64_t timeout_ns);

    /// The count of final bytes, once that is `bytes` or more, or will not grow. Empty after the
    /// timeout.
    std::optional<uint64_t> wait_for_count(const gpubuf_frame &frame, uint64_t bytes,
                                           int64_t timeout_ns) noexcept;

    /// Throws GPUBUF_ERROR_INCOMPLETE for a frame that was published as damaged.
    [[noreturn]] void fail_damaged(const gpubuf_frame &frame) {
        fail_incomplete(frame, look(frame), true);
    }

    /// Null until a stream has waited for the frame.
    std::shared_ptr<const Fate> fate_of(const gpubuf_frame &frame) noexcept;

    /// The frame has been tied to a stream.
    void tied(const gpubuf_frame &frame, const Tie &tie) noexcept;

    /// The frame must be tied to the stream, and be at `data` there. With no `bytes`, the stream
    /// needs the whole picture.
    gpubuf_progress progress(const gpubuf_frame &frame, const Tie &tie, const std::byte *data,
                             std::optional<uint64_t> bytes);

    /// Makes the stream wait for `bytes`. `state` is what progress() gave.
    void queue_wait(const gpubuf_frame &frame, const Tie &tie, const gpubuf_progress &state,
                    uint64_t bytes);

    /// Whether the reader has chosen latency over sharing the CPU and the GPU.
    [[nodiscard]] bool spins() const noexcept { return spin_.count() != 0; }

    void require_within_frame(uint64_t bytes) const;

private:
    enum class End { none, published, abandoned, writer_died, stopped, given_up };

    struct Count {
        uint64_t bytes = 0;
        End end = End::published;
        bool damaged = false;
    };

    struct Arrival {
        Count count;
        uint32_t frames = 0;        // that the slot has had; it wraps, but skips 0
        std::shared_ptr<Fate> fate; // once a stream waits for the frame
        std::optional<Clock::time_point> paused_since; // when a teardown first saw this count
        uint64_t awaited = 0;                          // the most that a stream wait needs
        LookSchedule schedule;
    };

    // At the frame that a stream wait needs soonest.
    struct Look {
        size_t slot;
        uint64_t bytes; // at the last look
        Clock::duration sleep;
    };

    // At device pointers.
    struct GpuWords {
        const cuda::WaitWords *slots = nullptr;
        std::byte *relays = nullptr;
    };

    [[nodiscard]] const RingMemory &memory() const noexcept { return *link_->memory; }
    Count look(const gpubuf_frame &frame) noexcept;
    bool update(size_t slot, bool give_up = false) noexcept;
    void copy_count(size_t slot) noexcept;
    bool update_all() noexcept;
    void give_up_on_paused() noexcept;
    void settle(Fate &fate, Count count) const noexcept;
    [[noreturn]] void fail_incomplete(const gpubuf_frame &frame, Count count, bool damaged = false);
    GpuWords words_in(const cuda::Context &context);
    std::optional<Look> next_look() noexcept;
    void spin_on(const Look &look) const noexcept;
    void watch() noexcept;

    const Link &link_;
    const bool early_;
    const std::chrono::nanoseconds spin_;
    const uint64_t trap_after_ns_;
    std::atomic<bool> in_use_ = early_; // spares other readers the lock

    std::mutex preparing_; // guards the next three, and may be held while calling CUDA
    std::optional<Buffer> words_buffer_;
    std::optional<cuda::DeviceMemory> relays_; // see <gpubuf/device.cuh>
    Thread watcher_;

    std::mutex mutex_; // guards the rest
    std::vector<Arrival> arrivals_;
    std::vector<size_t> arriving_; // the open slots whose count has no end
    cuda::WaitWords *words_ = nullptr;
    std::atomic<bool> stopped_ = false; // also read without the lock
};

} // namespace gpubuf::impl
