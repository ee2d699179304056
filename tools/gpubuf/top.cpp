// SPDX-License-Identifier: MIT
#include "top.hpp"

#include "machine.hpp"
#include "text.hpp"

#include <algorithm>
#include <thread>

#include <sys/ioctl.h>
#include <unistd.h>

namespace tool {
namespace {

constexpr std::chrono::seconds interval{1};

// A ring that has started since `before` has no rate yet.
Survey sample_after(const Survey &before, const std::vector<std::string> &sockets) {
    std::this_thread::sleep_for(interval);
    Survey now = sample(sockets);
    for (WatchedRing &ring : now.rings) {
        const auto &report = ring.report;
        for (const WatchedRing &old : before.rings) {
            if (ring.has_counts() && old.has_counts() && old.report.id == report.id &&
                old.report.time_ns < report.time_ns) {
                ring.frames_per_second =
                    1e9 * static_cast<double>(report.published - old.report.published) /
                    (static_cast<double>(report.time_ns) - static_cast<double>(old.report.time_ns));
            }
        }
    }
    return now;
}

// Lines are written over the old ones, so that the screen does not flicker.
void draw(std::vector<std::string> lines) {
    winsize size{};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    if (const size_t room = size.ws_row - size_t{2}; size.ws_row > 2 && lines.size() > room + 1) {
        const size_t hidden = lines.size() - room;
        lines.resize(room);
        lines.push_back(
            text::format("{} more lines do not fit. Name the sockets to watch.", hidden));
    }
    text::print("\033[H");
    for (const std::string &line : lines) {
        text::print("{}\033[K\n", line);
    }
    text::print("\033[J");
    if (std::fflush(stdout) != 0) {
        throw std::runtime_error{"cannot write to the terminal"};
    }
}

} // namespace

Outcome Survey::outcome() const {
    for (const WatchedRing &ring : rings) {
        if (ring.error) {
            return outcome_of(ring.error->code());
        }
    }
    return Outcome::ok;
}

Survey sample(const std::vector<std::string> &sockets) {
    Survey now;
    for (const std::string &path : sockets) {
        WatchedRing &ring = now.rings.emplace_back(WatchedRing{path});
        try {
            ring.report = gpubuf::query_ring(path);
        } catch (const gpubuf::Error &error) {
            ring.error = error;
        }
    }
    if (sockets.empty()) {
        for (const gpubuf::RingReport &report : gpubuf::query_rings()) {
            now.rings.push_back({report.path, report});
        }
        std::ranges::stable_sort(now.rings, {}, &WatchedRing::path);
    }
    return now;
}

Survey survey(const std::vector<std::string> &sockets) {
    const Survey first = sample(sockets);
    return std::ranges::any_of(first.rings, &WatchedRing::has_counts) ? sample_after(first, sockets)
                                                                      : first;
}

void watch(const std::vector<std::string> &sockets) {
    for (Survey now = sample(sockets);; now = sample_after(now, sockets)) {
        draw(lines_of(now));
    }
}

std::string process_name(pid_t pid) {
    return first_line(text::format("/proc/{}/comm", pid));
}

} // namespace tool
