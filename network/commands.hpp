// SPDX-License-Identifier: MIT
// Sending a ring to another machine and receiving it there, for the gpubuf command.
#pragma once

#include <cstdint>
#include <string>

namespace gpubuf::network {

struct LinkOptions {
    std::string ring;    // the socket that is read, or shared
    std::string address; // the receiver's HOST:PORT
    std::string key;     // a file's path
    std::string provider = "tcp";
};

struct SendOptions : LinkOptions {
    std::string group;
    bool latest = false;
    bool early = false; // whether the group's members are early readers
};

struct ReceiveOptions : LinkOptions {
    bool local_clock = false;
    uint32_t slots = 0; // 0 to choose by the frames' size
};

struct Totals {
    uint64_t frames = 0;
    uint64_t damaged = 0;
    uint64_t lost = 0;
    uint64_t bytes = 0;
    uint64_t connections = 0;
};

/// How a command is told to stop, and tells its user what happens.
struct Host {
    int stop_fd;
    void (*note)(const std::string &); // from any thread
};

/// Both return when the ring has ended normally, or `stop_fd` is readable. They go on after a lost
/// link or a writer's failure, and throw for what another attempt would not mend.
Totals send(const SendOptions &options, const Host &host);
Totals receive(const ReceiveOptions &options, const Host &host);

} // namespace gpubuf::network
