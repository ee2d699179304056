// SPDX-License-Identifier: MIT
// What the feeds have in common whose ring is written in this process.
#pragma once

#include "common/stop.hpp"
#include "feed.hpp"

#include <thread>

namespace grab {

/// How long a stop can go unnoticed while the feed waits for other processes.
inline constexpr std::chrono::milliseconds stop_latency{100};

/// `Owner` is a gpubuf::Ring or a gpubuf::Camera. From start() on it belongs to a thread, which
/// destroys it after a stop: so the socket goes even while the output is stalled.
template <class Owner> class OwnFeed : public Feed {
public:
    [[nodiscard]] const gpubuf::Format &format() const override { return owner_->format(); }
    [[nodiscard]] gpubuf::BufferInfo memory() const override { return owner_->buffer().info(); }
    [[nodiscard]] gpubuf::ReaderStats stats() const override { return reader_->stats(); }

    void share() override {
        if (options_.share) {
            owner_->share(*options_.share, options_.share_group);
        }
    }

    void start() override {
        while (options_.wait_for_readers != 0 && !stop::requested() &&
               !owner_->wait_for_readers(options_.wait_for_readers, stop_latency)) {
        }
        reader_ = owner_->reader(reader_options(options_, gpu_));
        thread_ = std::thread{[this] {
            write(*owner_);
            owner_.reset();
        }};
    }

    std::optional<gpubuf::Frame> next() override { return reader_->next(); }
    void cancel() override { reader_->stop(); }

protected:
    OwnFeed(Owner owner, const Options &options, int gpu)
        : options_{options}, gpu_{gpu}, owner_{std::move(owner)} {}

    /// Runs on the thread. The stream ends when this returns.
    virtual void write(Owner &owner) noexcept = 0;

    /// For the subclass's destructor. Gives the owner if it never started, and otherwise null.
    Owner *join() noexcept {
        stop::request();
        if (thread_.joinable()) {
            thread_.join();
        }
        return owner_ ? &*owner_ : nullptr;
    }

    const Options &options_;

private:
    int gpu_;
    std::optional<Owner> owner_;
    std::optional<gpubuf::Reader> reader_;
    std::thread thread_;
};

} // namespace grab
