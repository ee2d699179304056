// SPDX-License-Identifier: MIT
// When frames were captured, on this machine's CLOCK_MONOTONIC, whatever clock stamped them.
#pragma once

#include <algorithm>
#include <chrono>
#include <deque>
#include <optional>
#include <vector>

namespace gpubuf::recording {

using namespace std::chrono_literals;
using Time = std::chrono::nanoseconds;

inline Time monotonic_now() noexcept {
    return std::chrono::steady_clock::now().time_since_epoch();
}

/// What to add to that for the wall clock.
inline Time wall_offset() noexcept {
    return std::chrono::system_clock::now().time_since_epoch() - monotonic_now();
}

/// For times from outside, which may be anything.
inline Time wrapping_difference(uint64_t later, uint64_t earlier) noexcept {
    return Time{static_cast<int64_t>(later - earlier)};
}

/// Whether a step between two timestamps can be the time between two frames.
inline bool is_a_step(Time step, Time elapsed) noexcept {
    return step >= 1us && step - 10s <= elapsed;
}

class CaptureClock {
public:
    explicit CaptureClock(size_t rings) : rings_(rings) {}

    /// It rises with each of a ring's frames. `now` is when the frame was taken.
    Time time_of(size_t index, int64_t timestamp_ns, Time now) {
        std::optional<Last> &last = rings_[index];
        const auto stamp = static_cast<uint64_t>(timestamp_ns);
        const Time elapsed = last ? now - last->taken : 0s;
        const Time step = last ? wrapping_difference(stamp, last->stamp) : 0s;
        const bool is_step = is_a_step(step, elapsed);

        Last next{stamp, now, now, is_step ? step : 0s, 1s};
        if (last && is_step && now - (last->time + step) <= last->longest_lag) {
            next.time = last->time + step;
            next.longest_lag = last->longest_lag;
        } else if (!find_clock(next, last ? last->time : Time::min())) {
            if (last && !is_step) { // its clock has jumped, or its timestamps are not times
                next.time = last->time + std::max({elapsed, last->step, Time{1}});
            }
            constexpr size_t most_clocks = 8;
            zeros_.push_front(stamp - next.time.count());
            zeros_.resize(std::min(zeros_.size(), most_clocks));
        }
        return (last = next)->time;
    }

private:
    struct Last {
        uint64_t stamp;
        Time taken;
        Time time;
        Time step;
        Time longest_lag; // past this, its clock is slow, and is set again
    };

    // Tries this machine's two clocks, and then those of the other rings.
    bool find_clock(Last &next, Time earlier) const {
        const auto fits = [&](uint64_t zero, Time longest_lag) {
            const Time time = wrapping_difference(next.stamp, zero);
            const bool is_near = time > std::max<Time>({earlier, next.taken - longest_lag, 0s}) &&
                                 time <= next.taken + 1s;
            next.time = is_near ? time : next.time;
            next.longest_lag = is_near ? longest_lag : next.longest_lag;
            return is_near;
        };
        return fits(0, 10min) || fits(wall_offset().count(), 10min) ||
               (earlier == Time::min() &&
                std::ranges::any_of(zeros_, [&](uint64_t zero) { return fits(zero, 1s); }));
    }

    std::vector<std::optional<Last>> rings_;
    std::deque<uint64_t> zeros_; // what other clocks read at CLOCK_MONOTONIC's 0
};

} // namespace gpubuf::recording
