// SPDX-License-Identifier: MIT
// `gpubuf top`: the shared rings, their rates, and their readers.
#pragma once

#include "outcome.hpp"

#include <gpubuf/gpubuf.hpp>

#include <optional>
#include <span>
#include <vector>

namespace tool {

struct WatchedRing {
    std::string path;
    gpubuf::RingReport report{};
    std::optional<double> frames_per_second{};
    std::optional<gpubuf::Error> error{}; // for a socket that was named

    /// Otherwise only the path is known, and perhaps the writer's PID.
    [[nodiscard]] bool has_counts() const {
        return !error && (report.flags & GPUBUF_REPORT_NO_ANSWER) == 0;
    }

    [[nodiscard]] std::span<const gpubuf::ReaderInfo> readers() const {
        return {report.readers, report.reader_count};
    }
};

struct Survey {
    std::vector<WatchedRing> rings;

    /// That of the first named socket that could not be asked.
    [[nodiscard]] Outcome outcome() const;
};

/// Asks the rings at `sockets`, or with none, all that can be found.
Survey sample(const std::vector<std::string> &sockets);

/// The same with their rates, which takes a second.
Survey survey(const std::vector<std::string> &sockets);

/// Redraws the terminal every second, until a signal ends the process.
[[noreturn]] void watch(const std::vector<std::string> &sockets);

/// Sentences on what is wrong with a ring, if anything is.
std::vector<std::string> notes_on(const WatchedRing &ring);

/// Empty if the process cannot be seen.
std::string process_name(pid_t pid);

std::vector<std::string> lines_of(const Survey &survey);
void print_text(const Survey &survey);
void print_metrics(const Survey &survey);

} // namespace tool
