// SPDX-License-Identifier: MIT
// The order in which a replay's frames are due, and when.
#pragma once

#include "recording/archive.hpp"

namespace gpubuf::recording {

/// One pass through some topics.
class Schedule {
public:
    /// Of the frames with log times from `start` to just before `end`.
    Schedule(Archive &archive, const std::vector<Topic *> &topics, uint64_t start, uint64_t end);

    struct Due {
        size_t lane; // its topic's number
        size_t index;
        StoredFrame frame;
        double seconds; // after the first
    };

    /// The last one's frame can no longer be copied.
    std::optional<Due> next();

    /// From a frame to the one before it in its topic, at the end of the pass.
    [[nodiscard]] double last_step() const noexcept { return last_step_; }

private:
    struct Lane {
        Topic *topic;
        size_t index;
        std::optional<StoredFrame> frame{};
        CaptureTimes times{};
        uint64_t time = 0;

        // Of the one before it.
        std::optional<double> seconds{};
        std::optional<int64_t> stamp{};
        double step = 0;
    };

    [[nodiscard]] double step_to(const Lane &lane) const;

    Archive &archive_;
    uint64_t end_;
    std::vector<Lane> lanes_;
    const McapFile *last_file_ = nullptr;
    uint64_t last_time_ = 0;
    double seconds_ = 0;
    double last_step_ = 0;
};

} // namespace gpubuf::recording
