// SPDX-License-Identifier: MIT
// Which bytes of a frame have arrived.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace gpubuf::sources::rtp {

class Coverage {
public:
    struct Run {
        uint32_t begin;
        uint32_t end;
    };

    /// Returns false, and adds nothing, if any of these bytes has arrived. So none is written
    /// twice.
    bool add(Run run) {
        constexpr size_t most_runs = 1 << 14; // this bounds the time that a packet can take
        const auto next = std::ranges::upper_bound(runs_, run.begin, {}, &Run::end);
        if (next != runs_.end() && next->begin < run.end) {
            return false;
        }
        const bool joins_next = next != runs_.end() && next->begin == run.end;
        if (next != runs_.begin() && next[-1].end == run.begin) {
            next[-1].end = joins_next ? next->end : run.end;
            runs_.erase(next, next + (joins_next ? 1 : 0));
        } else if (joins_next) {
            next->begin = run.begin;
        } else if (runs_.size() < most_runs) {
            runs_.insert(next, run);
        } else {
            return false;
        }
        return true;
    }

    /// The bytes before the first gap.
    [[nodiscard]] uint32_t start() const noexcept {
        return !runs_.empty() && runs_[0].begin == 0 ? runs_[0].end : 0;
    }

    /// Where the furthest byte ends.
    [[nodiscard]] uint32_t reach() const noexcept { return runs_.empty() ? 0 : runs_.back().end; }

    template <class Visit> void for_each_gap(uint32_t size, Visit visit) const {
        uint32_t begin = 0;
        for (const Run &run : runs_) {
            visit(Run{begin, run.begin});
            begin = run.end;
        }
        visit(Run{begin, size});
    }

private:
    std::vector<Run> runs_; // in order, with a gap between each two
};

} // namespace gpubuf::sources::rtp
