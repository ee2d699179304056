// SPDX-License-Identifier: MIT
// A run's clock, and its line of progress on a terminal.
#pragma once

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <string>

namespace terminal {

/// Erases the line when it is destroyed.
class Progress {
public:
    explicit Progress(std::chrono::milliseconds interval) : interval_{interval} {}
    Progress(const Progress &) = delete;
    Progress &operator=(const Progress &) = delete;
    ~Progress() { erase(); }

    void erase() const { draw(""); }

    void restart() noexcept { start_ = Clock::now(); }

    [[nodiscard]] double seconds() const {
        return std::chrono::duration<double>{Clock::now() - start_}.count();
    }

    /// Shows line(seconds()), at most once in each interval.
    template <class Line> void show(Line line) {
        if (on_terminal_ && Clock::now() >= next_) {
            next_ = Clock::now() + interval_;
            draw(line(seconds()));
        }
    }

private:
    using Clock = std::chrono::steady_clock;

    void draw(const std::string &line) const {
        if (on_terminal_) {
            static_cast<void>(std::fputs(("\r\x1b[K" + line).c_str(), stderr));
        }
    }

    std::chrono::milliseconds interval_;
    bool on_terminal_ = isatty(STDERR_FILENO) != 0;
    Clock::time_point start_ = Clock::now();
    Clock::time_point next_ = start_;
};

} // namespace terminal
