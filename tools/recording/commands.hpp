// SPDX-License-Identifier: MIT
// gpubuf record and gpubuf replay.
#pragma once

#include "common/formatting.hpp"

#include <size_text.hpp>

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

namespace recording {

struct RecordOptions {
    std::vector<std::string> sockets;
    std::string file;
    uint64_t frames = UINT64_MAX; // from each ring
    bool overwrite = false;
    std::chrono::nanoseconds wait_for_writer{0};
};

struct ReplayOptions {
    std::string file;
    std::vector<std::string> sockets;
    std::vector<std::string> topics; // one for each socket, or none for the file's first ones
    double speed = 1;                // may be infinite
    uint32_t wait_for_readers = 0;
    uint32_t slots = 0; // 0 to choose by the frames' size
};

struct RingSummary {
    std::string path;
    std::string topic;
    uint64_t frames = 0;
    uint64_t damaged = 0;
    uint64_t dropped = 0;
    uint64_t lost_at_source = 0;
    uint64_t lost_to_stall = 0;

    template <class Info> void count(const Info &frame) noexcept {
        ++frames;
        damaged += frame.damaged ? 1 : 0;
        dropped += frame.dropped;
        lost_at_source += frame.lost_at_source;
        lost_to_stall += frame.lost_to_stall;
    }
};

struct Summary {
    std::string file;
    std::vector<RingSummary> rings{};
    uint64_t bytes = 0; // of the file
    double seconds = 0;
    bool interrupted = false;
    std::string error{};
    std::vector<std::string> notes{};

    [[nodiscard]] uint64_t total(uint64_t RingSummary::*count) const noexcept {
        uint64_t sum = 0;
        for (const RingSummary &ring : rings) {
            sum += ring.*count;
        }
        return sum;
    }

    [[nodiscard]] uint64_t lost() const noexcept {
        return total(&RingSummary::dropped) + total(&RingSummary::lost_at_source) +
               total(&RingSummary::lost_to_stall);
    }

    [[nodiscard]] std::string progress_line(double elapsed) const {
        return text::format("{:.0f} s, {} frames, {}, {} lost", elapsed,
                            total(&RingSummary::frames), gpubuf::impl::size_text(bytes), lost());
    }
};

inline constexpr std::chrono::milliseconds progress_interval{250};

/// Both throw if they cannot start. A later failure is in the summary.
Summary record(const RecordOptions &options);
Summary replay(const ReplayOptions &options);

} // namespace recording
