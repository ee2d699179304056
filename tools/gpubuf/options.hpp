// SPDX-License-Identifier: MIT
// The command line.
#pragma once

#include "carried.hpp"
#include "snapshot.hpp"
#include "summary.hpp"

#include <gpubuf/gpubuf.hpp>

namespace tool {

enum class Command {
    none,
    doctor,
    list,
    alloc,
    top,
    cameras,
    snapshot,
    record,
    replay,
    repair,
    send,
    receive
};

struct Options {
    Command command = Command::none; // after --help or --version
    size_t size = size_t{8} << 20;   // doctor's default: more than the page allocator gives
    gpubuf::MemoryOptions memory;
    std::vector<std::string> sockets;
    RecordOptions record;
    ReplayOptions replay;
    RepairOptions repair;
    SendOptions send;
    ReceiveOptions receive;
    SnapshotOptions snapshot;
    bool prometheus = false;
    bool json = false;
};

/// Throws a gpubuf::Error of GPUBUF_ERROR_INVALID. Even then `json` is set, for the error's sake.
void parse_options(int argc, const char *const *argv, Options &options);

} // namespace tool
