// SPDX-License-Identifier: MIT
// Limits on the connections that libfabric's tcp provider has accepted, but that have sent no whole
// request. The provider keeps those for ever, reads them with a blocking call, and has no API for
// them. So this finds their sockets among the process's fds.
#pragma once

#include "network/address.hpp"
#include "network/messages.hpp"

#include <map>

#include <sys/types.h>

namespace gpubuf::network {

class Strangers {
public:
    /// For a provider that already listens on `port`.
    explicit Strangers(std::string port);

    /// Shuts down those that are too old or too many. Call it on the thread that reads the
    /// listener's events, after each read.
    void limit(const Address &admitted);

private:
    std::string port_;
    std::map<ino_t, Clock::time_point> first_seen_;
    Clock::time_point last_look_ = Clock::now();
    size_t calls_ = 0; // since then
};

} // namespace gpubuf::network
