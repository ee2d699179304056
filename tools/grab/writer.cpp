// SPDX-License-Identifier: MIT
#include "writer.hpp"

#include "common/stop.hpp"

#include <utility>

namespace grab {

Writer::Writer(Filter *filter, Output *output, size_t queue_size)
    : filter_{filter}, output_{output}, queue_(queue_size), thread_{&Writer::run, this} {}

Writer::~Writer() {
    join();
}

void Writer::wait_for_room() {
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [this] { return pushed_ - popped_ < queue_.size(); });
}

void Writer::push(Picture picture, std::string tag) {
    {
        const std::lock_guard lock{mutex_};
        queue_[pushed_++ % queue_.size()] = Frame{std::move(picture), std::move(tag)};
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
    changed_.notify_one();
    return std::exchange(queue_[popped_++ % queue_.size()], std::nullopt);
}

std::span<const std::byte> Writer::luma_of(const Picture &picture) {
    if (const auto *result = std::get_if<gpubuf::Slot>(&picture)) {
        return result->host();
    }
    const Plane plane = std::get<gpubuf::Frame>(picture).host().plane(0);
    return std::as_bytes(output_->luma().gather(plane, gathered_));
}

void Writer::write(const Frame &frame) {
    // Even for a frame that is thrown away: its slot must not be freed under a running kernel.
    if (filter_ != nullptr) {
        filter_->wait(std::get<gpubuf::Slot>(frame.picture));
    }
    if (error_ || pipe_closed_) {
        return;
    }
    if (output_ == nullptr || output_->write(frame.tag, luma_of(frame.picture))) {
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
            stop::request_after_failure();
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
