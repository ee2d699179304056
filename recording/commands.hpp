// SPDX-License-Identifier: MIT
// Replay and repair, for the gpubuf command.
#pragma once

#include "recording/report.hpp"

#include <functional>

namespace gpubuf::recording {

struct ReplayOptions {
    std::string file;
    std::vector<std::string> sockets;
    std::vector<std::string> topics; // one for each socket, or none to choose by the sockets' names
    double speed = 1;                // may be infinite
    Duration start{};                // from the recording's first frame
    Duration end = std::chrono::seconds::max();
    bool loop = false;
    uint32_t wait_for_readers = 1;
    uint32_t slots = 0; // 0 to choose by the frames' size
};

/// Throws if it cannot start. A later failure is in the report. It calls `goes_on` at least ten
/// times a second, with whether it is waiting for a reader.
void replay(const ReplayOptions &options, Report &report, const std::function<bool(bool)> &goes_on);

/// Writes each recording that was never closed again, as a closed one: in its place, or to
/// `output`.
void repair(const std::string &path, const std::string &output, Report &report);

} // namespace gpubuf::recording
