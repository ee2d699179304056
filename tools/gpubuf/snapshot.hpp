// SPDX-License-Identifier: MIT
// `gpubuf snapshot`: a ring's next picture, as a PNG file.
#pragma once

#include <gpubuf/gpubuf.hpp>

namespace tool {

struct SnapshotOptions {
    std::string socket;
    std::string path; // "-" is standard output
    bool overwrite = false;
    gpubuf::Duration timeout = std::chrono::seconds{10};
};

struct Snapshot {
    std::string path;
    gpubuf::Format format;
    uint64_t sequence;
    int64_t timestamp_ns;
};

Snapshot take_snapshot(const SnapshotOptions &options);

void print_text(const Snapshot &snapshot);

} // namespace tool
