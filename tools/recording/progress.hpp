// SPDX-License-Identifier: MIT
// A run's clock, and its line of progress on a terminal.
#pragma once

#include "common/formatting.hpp"
#include "recording/commands.hpp"

#include <size_text.hpp>

#include <unistd.h>

namespace recording {

class Progress {
public:
    Progress() = default;
    Progress(const Progress &) = delete;
    Progress &operator=(const Progress &) = delete;

    ~Progress() {
        if (on_terminal_) {
            std::fputs(clear_line, stderr);
        }
    }

    [[nodiscard]] double seconds() const {
        return std::chrono::duration<double>{std::chrono::steady_clock::now() - start_}.count();
    }

    void show(const Summary &summary) {
        if (on_terminal_ && seconds() >= next_) {
            next_ = seconds() + 0.25;
            const std::string line =
                text::format("{}{:.0f} s, {} frames, {}, {} lost", clear_line, seconds(),
                             summary.total(&RingSummary::frames),
                             gpubuf::impl::size_text(summary.bytes), summary.lost());
            std::fputs(line.c_str(), stderr);
        }
    }

private:
    static constexpr const char *clear_line = "\r\x1b[K";

    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
    bool on_terminal_ = isatty(STDERR_FILENO) != 0;
    double next_ = 0;
};

} // namespace recording
