// SPDX-License-Identifier: MIT
#include "writer.hpp"

#include "stop.hpp"

#include <utility>

namespace grab {

Writer::Writer(Filter *filter, Output *output, size_t slot_count)
    : filter_{filter}, output_{output}, queue_(slot_count), thread_{&Writer::run, this} {}

Writer::~Writer() {
    join();
}

void Writer::push(gpubuf::Slot slot, FrameInfo info) {
    {
        const std::lock_guard lock{mutex_};
        queue_[pushed_++ % queue_.size()] = Frame{std::move(slot), std::move(info)};
    }
    changed_.notify_one();
}

void Writer::finish() {
    join();
    if (error_) {
        std::rethrow_exception(error_);
    }
    if (output_ != nullptr) {
        output_->close();
    }
}

std::optional<Writer::Frame> Writer::pop() {
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [this] { return popped_ < pushed_ || ended_; });
    if (popped_ == pushed_) {
        return std::nullopt;
    }
    return std::exchange(queue_[popped_++ % queue_.size()], std::nullopt);
}

void Writer::write(const Frame &frame) {
    // Even for a frame that is thrown away: its slot must not be freed under a running kernel.
    if (filter_ != nullptr) {
        filter_->wait(frame.slot);
    }
    if (error_ || pipe_closed_) {
        return;
    }
    if (output_ == nullptr || output_->write(frame.info, frame.slot.host())) {
        ++frames_;
    } else {
        pipe_closed_ = true;
        stop::request();
    }
}

void Writer::run() {
    while (const auto frame = pop()) {
        try {
            write(*frame);
        } catch (const std::exception &) {
            if (!error_) {
                error_ = std::current_exception();
            }
            stop::request();
        }
    }
}

void Writer::join() {
    {
        const std::lock_guard lock{mutex_};
        ended_ = true;
    }
    changed_.notify_one();
    if (thread_.joinable()) {
        thread_.join();
    }
}

} // namespace grab
