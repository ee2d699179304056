// SPDX-License-Identifier: MIT
// When a thread should next look at a frame's count, to see it pass a mark as soon as it does.
#pragma once

#include "os/wait.hpp"

#include <algorithm>

namespace gpubuf::impl {

/// DMA wakes no thread, and a sleep ends late. So the thread sleeps while the mark is far away by
/// the frame's rate so far, and spins when it is near.
class LookSchedule {
public:
    using Duration = Clock::duration;

    static constexpr Duration shortest_sleep = std::chrono::microseconds{20};
    static constexpr Duration longest_sleep = std::chrono::milliseconds{1};
    static constexpr Duration near = std::chrono::microseconds{700};
    static constexpr Duration longest_spin = std::chrono::milliseconds{2}; // for a frame, in all

    /// Takes what a look has seen. Zero means to spin.
    Duration sleep_after(Clock::time_point now, uint64_t bytes, uint64_t mark) noexcept {
        if (!first_) {
            first_ = last_ = {now, bytes};
        } else if (bytes != last_.bytes) {
            // A writer may pause before its first rows, so the rate is measured from those.
            first_ = first_->bytes == 0 ? Look{now, bytes} : *first_;
            last_ = {now, bytes};
        }
        spun_ += spinning_ ? now - looked_at_ : Duration{};
        looked_at_ = now;

        Duration away =
            now - last_.time; // with no rate, the longer it is still, the longer a sleep
        const bool has_rate = last_.bytes > first_->bytes;
        if (has_rate) {
            const double share =
                static_cast<double>(mark - bytes) / static_cast<double>(bytes - first_->bytes);
            const std::chrono::duration<double> left = std::min<std::chrono::duration<double>>(
                (last_.time - first_->time) * share, std::chrono::hours{1});
            away = std::chrono::abs(last_.time + std::chrono::duration_cast<Duration>(left) - now);
        }
        spinning_ = has_rate && away < near && spun_ < longest_spin;
        return spinning_ ? Duration{} : std::clamp(away / 4, shortest_sleep, longest_sleep);
    }

private:
    struct Look {
        Clock::time_point time;
        uint64_t bytes;
    };

    std::optional<Look> first_;
    Look last_{}; // that saw a change
    Clock::time_point looked_at_;
    Duration spun_{};
    bool spinning_ = false;
};

} // namespace gpubuf::impl
