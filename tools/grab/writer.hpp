// SPDX-License-Identifier: MIT
// The last stage: a thread that waits for each frame's filter, writes it, and frees its slot.
#pragma once

#include "filter.hpp"
#include "output.hpp"

#include <gpubuf/gpubuf.hpp>

#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>
#include <variant>
#include <vector>

namespace grab {

/// Requests a stop when it can write no more, and from then on only frees the slots.
class Writer {
public:
    /// A filter's result, or with no filter the frame as it came.
    using Picture = std::variant<gpubuf::Slot, gpubuf::Frame>;

    /// Either pointer may be null.
    Writer(Filter *filter, Output *output, size_t queue_size);
    Writer(const Writer &) = delete;
    Writer &operator=(const Writer &) = delete;
    ~Writer();

    /// Waits while the queue is full. Call it before each push.
    void wait_for_room();
    void push(Picture picture, std::string tag);

    /// Waits for every frame that was pushed, and throws what the thread met.
    void finish();

    [[nodiscard]] uint64_t frames() const noexcept { return frames_; }
    [[nodiscard]] bool pipe_closed() const noexcept { return pipe_closed_; }

private:
    struct Frame {
        Picture picture;
        std::string tag;
    };

    std::optional<Frame> pop();
    std::span<const std::byte> luma_of(const Picture &picture);
    void write(const Frame &frame);
    void run();
    void join();

    Filter *filter_;
    Output *output_;
    std::vector<uint8_t> gathered_; // the luma of a frame that has padding or chroma within it

    std::mutex mutex_; // guards the next four
    std::vector<std::optional<Frame>> queue_;
    size_t pushed_ = 0;
    size_t popped_ = 0;
    bool ended_ = false;
    std::condition_variable changed_;

    std::atomic<uint64_t> frames_{0};
    std::atomic<bool> pipe_closed_{false};
    std::exception_ptr error_; // the thread's, until it is joined
    std::thread thread_;
};

} // namespace grab
