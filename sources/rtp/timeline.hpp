// SPDX-License-Identifier: MIT
// One sender's frames in time: which have been closed, and how many never came.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

namespace gpubuf::sources::rtp {

/// For sequence numbers, which wrap.
inline int16_t ahead_by(int64_t sequence, int64_t of) noexcept {
    return static_cast<int16_t>(sequence - of);
}

/// The packets that have been used of a field, or of a progressive frame.
struct Field {
    int64_t time;   // its timestamp, counted on past 32 bits
    int64_t lowest; // sequence numbers, counted on past 16 bits
    int64_t highest;
    int64_t count = 0;
    std::optional<int64_t> marker{}; // of the packet that says that it is the last

    void add(uint16_t sequence, bool is_last) noexcept {
        const int64_t number = highest + ahead_by(sequence, highest);
        lowest = std::min(lowest, number);
        highest = std::max(highest, number);
        marker = is_last ? number : marker;
        ++count;
    }

    [[nodiscard]] int64_t span() const noexcept { return highest - lowest + 1; }

    [[nodiscard]] bool has_ended_before(uint16_t sequence) const noexcept {
        return marker && ahead_by(sequence, *marker) > 0;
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

    /// The last field of the last frame that was closed.
    [[nodiscard]] const std::optional<Field> &last() const noexcept { return last_; }

    /// Whether a time is before that frame, or else whether it is after it.
    [[nodiscard]] bool is_before(int64_t time) const noexcept { return last_ && time < last_time_; }
    [[nodiscard]] bool is_after(int64_t time) const noexcept { return !last_ || time > closed_; }

    /// Takes each frame in turn, and returns how many are missing before it.
    uint64_t close(const std::optional<Field> &first, const std::optional<Field> &second,
                   bool is_whole, int64_t fewest_packets) noexcept {
        const Field opening = first.value_or(second.value_or(Field{}));
        const Field closing = second.value_or(opening);
        if (is_whole) {
            field_delay_ = closing.time - opening.time;
            frame_packets_ = opening.span() + (second ? closing.span() : 0);
        }
        const int64_t time = opening.time - (first ? 0 : field_delay_);
        const int64_t packets = last_ ? last_->packets_until(opening) : 0;
        const int64_t missing = frames_in(packets, time - last_time_, fewest_packets);
        if (packets == 0 && first && had_first_ && time > last_time_) {
            intervals_ = {time - last_time_,
                          intervals_[0] != 0 ? intervals_[0] : time - last_time_};
        }
        last_ = closing;
        had_first_ = first.has_value();
        last_time_ = time;
        closed_ = std::max(closing.time, time + field_delay_ + (field_delay_ != 0 ? 1 : 0));
        return static_cast<uint64_t>(missing);
    }

private:
    [[nodiscard]] int64_t period() const noexcept {
        return stated_period_ != 0 ? stated_period_ : std::min(intervals_[0], intervals_[1]);
    }

    // Timestamps alone would take a sender's pause for a loss, and sequence numbers alone wrap
    // within a few frames.
    [[nodiscard]] int64_t frames_in(int64_t packets, int64_t time,
                                    int64_t fewest_packets) const noexcept {
        constexpr int64_t half_range = 1 << 15;
        const int64_t by_packets = packets / fewest_packets;
        if (period() == 0 || time <= 0) {
            return packets < half_range ? by_packets : 0;
        }
        const int64_t by_time = std::max<int64_t>((time + period() / 2) / period() - 1, 0);
        const int64_t each = frame_packets_ != 0 ? frame_packets_ : fewest_packets;
        const auto rest = static_cast<uint16_t>(packets - by_time * each);
        const bool agree = packets != 0 && (rest == 0 || (rest < 2 * each && by_packets != 0));
        return agree ? by_time : std::min(by_time, by_packets);
    }

    int64_t stated_period_;
    std::array<int64_t, 2> intervals_{}; // the last two, of which one may be a pause
    int64_t field_delay_ = 0;            // these two are of the last whole frame
    int64_t frame_packets_ = 0;
    std::optional<Field> last_;
    bool had_first_ = false;
    int64_t last_time_ = 0;
    int64_t closed_ = 0; // the latest timestamp that the last frame can have had
};

} // namespace gpubuf::sources::rtp
