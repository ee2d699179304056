// SPDX-License-Identifier: MIT
// One sender's frames in time: which have been closed, and how many never came.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

namespace gpubuf::sources::rtp {

/// The packets that have come of a field, or of a progressive frame.
struct Field {
    int64_t time;   // its timestamp, counted on past 32 bits
    int64_t lowest; // sequence numbers, counted on past 16 bits
    int64_t highest;

    void add(uint16_t sequence) noexcept {
        const int64_t number = highest + static_cast<int16_t>(sequence - highest);
        lowest = std::min(lowest, number);
        highest = std::max(highest, number);
    }

    [[nodiscard]] uint16_t packets_until(const Field &later) const noexcept {
        return static_cast<uint16_t>(later.lowest - highest - 1);
    }
};

class Timeline {
public:
    /// In the timestamps' units, or 0 if it is not known.
    explicit Timeline(int64_t period) noexcept : stated_period_{period} {}

    /// Whether a first and a second field may be of one frame. ffmpeg gives both one timestamp, and
    /// other senders put half a period between them.
    [[nodiscard]] bool may_pair(const Field &first, const Field &second) const noexcept {
        const int64_t delay = second.time - first.time;
        return delay >= 0 &&
               (period() == 0 || delay < period() * 3 / 4 || first.packets_until(second) == 0);
    }

    [[nodiscard]] bool has_closed(int64_t time) const noexcept { return last_ && time <= closed_; }
    [[nodiscard]] bool has_closed_any() const noexcept { return last_.has_value(); }

    /// Takes each frame in turn, and returns how many are missing before it. Timestamps alone would
    /// take a sender's pause for a loss, and sequence numbers alone wrap within a few frames.
    uint64_t close(const std::optional<Field> &first, const std::optional<Field> &second,
                   int64_t fewest_packets) noexcept {
        const Field opening = first.value_or(second.value_or(Field{}));
        const Field closing = second.value_or(opening);
        field_delay_ = first && second && first->packets_until(*second) == 0
                           ? closing.time - opening.time
                           : field_delay_;
        const int64_t time = opening.time - (first ? 0 : field_delay_);
        int64_t missing = 0;
        if (last_) {
            constexpr int64_t half_range = 1 << 15;
            const int64_t packets = last_->packets_until(opening);
            const int64_t by_packets = packets / fewest_packets;
            const int64_t by_time =
                period() != 0 ? (time - last_time_ + period() / 2) / period() - 1 : 0;
            missing = packets == 0    ? 0
                      : period() == 0 ? (packets < half_range ? by_packets : 0)
                      : by_time >= half_range / fewest_packets ? by_time
                                                               : std::min(by_time, by_packets);
            seen_period_ = packets == 0 && time > last_time_ ? time - last_time_ : seen_period_;
        }
        last_ = closing;
        last_time_ = time;
        closed_ = std::max(closing.time, time + field_delay_ + (field_delay_ != 0 ? 1 : 0));
        return static_cast<uint64_t>(std::max<int64_t>(missing, 0));
    }

private:
    [[nodiscard]] int64_t period() const noexcept {
        return stated_period_ != 0 ? stated_period_ : seen_period_;
    }

    int64_t stated_period_;
    int64_t seen_period_ = 0;
    int64_t field_delay_ = 0;
    std::optional<Field> last_; // the last field of the last frame
    int64_t last_time_ = 0;
    int64_t closed_ = 0; // the latest timestamp that that frame can have had
};

} // namespace gpubuf::sources::rtp
