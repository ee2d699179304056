// SPDX-License-Identifier: MIT
// Which frames belong to a clip, and the recent ones that a trigger may still want.
#pragma once

#include "recording/entry.hpp"

namespace gpubuf::recording {

class Clips {
public:
    Clips(Time before, Time after) noexcept : before_{before}, after_{after} {}

    [[nodiscard]] bool is_open() const noexcept { return end_.has_value(); }

    /// Returns whether the frame belongs to the open clip.
    bool add(const Entry &entry, Time now) {
        // A replay's frames have times far from now, and a trigger then means the newest of them.
        lag_ = abs(now - entry.time) > 1s ? now - entry.time : 0s;
        recent_.push_back(entry);
        while (!recent_.empty() && recent_.front().time < now - lag_ - before_) {
            recent_.pop_front();
        }
        const bool belongs = end_ && entry.time >= start_ && entry.time <= *end_;
        newest_written_ = belongs ? entry.time : newest_written_;
        return belongs;
    }

    /// To make room. Returns whether that frame was in no clip yet.
    bool forget_oldest() {
        const bool is_lost = recent_.front().time > newest_written_;
        recent_.pop_front();
        return is_lost;
    }

    [[nodiscard]] bool has_recent() const noexcept { return !recent_.empty(); }

    /// Returns the recent frames that the clip does not have yet.
    std::vector<Entry> trigger(Time now) {
        const Time moment = now - lag_;
        const Time had = end_.value_or(Time::min());
        start_ = end_ ? start_ : moment - before_;
        end_ = std::max(had, moment + after_);
        deadline_ = now + after_ + lateness;
        std::vector<Entry> wanted;
        std::ranges::copy_if(recent_, std::back_inserter(wanted), [&](const Entry &entry) {
            return entry.time >= start_ && entry.time > had && entry.time <= *end_;
        });
        newest_written_ = wanted.empty() ? newest_written_ : wanted.back().time;
        return wanted;
    }

    /// Returns whether this has closed the clip.
    bool close_if_due(Time now) noexcept {
        const bool is_due = end_ && now > deadline_;
        end_ = is_due ? std::nullopt : end_;
        return is_due;
    }

private:
    static constexpr Time lateness = 500ms; // from a frame's capture until the recorder has it

    Time before_;
    Time after_;
    std::deque<Entry> recent_;
    Time lag_{};
    Time newest_written_ = Time::min();
    Time start_{};
    std::optional<Time> end_;
    Time deadline_{};
};

} // namespace gpubuf::recording
