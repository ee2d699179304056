// SPDX-License-Identifier: MIT
// A frame on its way from its ring to a file.
#pragma once

#include "recording/capture_clock.hpp"
#include "recording/mcap_writer.hpp"

#include <condition_variable>

namespace gpubuf::recording {

struct Entry {
    size_t ring = 0;
    std::shared_ptr<const Channel> channel;
    Time time{}; // of its capture
    FrameInfo info{};
    std::string
        head{}; // of its message; "" if there is no frame, and the ring has only been joined
    Payload data{};
};

/// Counts what entries hold: a ring's slots, or bytes of copies.
class Allowance {
public:
    /// `amount` counts until the result is destroyed, and `owner` lives as long.
    std::shared_ptr<const void> charge(uint64_t amount, std::shared_ptr<const void> owner) {
        change(amount);
        return {nullptr, [this, amount, owner = std::move(owner)](const void *) mutable {
                    owner.reset();
                    change(-amount);
                }};
    }

    /// Returns whether less than `limit` is held.
    bool wait_below(uint64_t limit, Time timeout) {
        std::unique_lock lock{mutex_};
        return changed_.wait_for(lock, timeout, [&] { return held_ < limit; });
    }

private:
    void change(uint64_t amount) {
        const std::lock_guard lock{mutex_};
        held_ += amount;
        changed_.notify_all();
    }

    std::mutex mutex_;
    std::condition_variable changed_;
    uint64_t held_ = 0;
};

} // namespace gpubuf::recording
