// SPDX-License-Identifier: MIT
// What a recorder's threads, or a replay, tell their caller.
#pragma once

#include "recording/mcap.hpp"

#include <gpubuf/recording.hpp>

#include <mutex>

namespace gpubuf::recording {

class Report {
public:
    explicit Report(RecorderStats stats) : stats_{std::move(stats)} {}

    template <class Change> void change(Change apply) {
        const std::lock_guard lock{mutex_};
        apply(stats_);
    }

    void count(size_t index, const FrameInfo &frame) {
        const std::lock_guard lock{mutex_};
        RecordedRingStats &ring = stats_.rings[index];
        ++ring.frames;
        ring.damaged += frame.damaged ? 1 : 0;
        ring.dropped += frame.dropped;
        ring.lost_at_source += frame.lost_at_source;
        ring.lost_to_stall += frame.lost_to_stall;
    }

    /// One that has not been taken yet is not repeated.
    void note(const std::string &text) {
        constexpr size_t most_notes = 100;
        const std::lock_guard lock{mutex_};
        if (std::ranges::count(notes_, text) == 0) {
            notes_.erase(notes_.begin(), notes_.begin() + (notes_.size() == most_notes ? 1 : 0));
            notes_.push_back(text);
        }
    }

    void add_error(const std::string &text) {
        const std::lock_guard lock{mutex_};
        if (stats_.error.find(text) == std::string::npos) {
            stats_.error += (stats_.error.empty() ? "" : "; ") + text;
        }
    }

    [[nodiscard]] RecorderStats stats() const {
        const std::lock_guard lock{mutex_};
        return stats_;
    }

    std::vector<std::string> take_notes() {
        const std::lock_guard lock{mutex_};
        return std::exchange(notes_, {});
    }

private:
    mutable std::mutex mutex_;
    RecorderStats stats_;
    std::vector<std::string> notes_;
};

} // namespace gpubuf::recording
