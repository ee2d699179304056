// SPDX-License-Identifier: MIT
// gpubuf record, replay and repair, and how they went.
#pragma once

#include "outcome.hpp"

#include <recording/commands.hpp>

namespace tool {

using gpubuf::recording::ReplayOptions;

struct RecordOptions : gpubuf::RecorderOptions {
    std::vector<std::string> sockets;
    std::string path;
};

struct RepairOptions {
    std::string path;
    std::string output;
};

struct Summary : gpubuf::RecorderStats {
    double seconds = 0;
    bool interrupted = false;
    std::vector<std::string> notes{}; // the last of those that were printed

    [[nodiscard]] uint64_t total(uint64_t gpubuf::RecordedRingStats::*count) const noexcept {
        uint64_t sum = 0;
        for (const gpubuf::RecordedRingStats &ring : rings) {
            sum += ring.*count;
        }
        return sum;
    }
};

/// They print notes and failures as those come. They throw only if they cannot start.
Summary record(const RecordOptions &options);
Summary replay(const ReplayOptions &options);
Summary repair(const RepairOptions &options);

inline Outcome outcome_of(const Summary &summary) {
    return summary.error.empty() ? Outcome::ok : Outcome::failed;
}

void print_text(const Summary &summary);

} // namespace tool
