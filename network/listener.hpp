// SPDX-License-Identifier: MIT
// Answers connection requests on a thread of its own, so that they never delay a link's frames.
#pragma once

#include "network/commands.hpp"
#include "network/fabric.hpp"
#include "network/handshake.hpp"
#include "network/strangers.hpp"

#include <fd.hpp>

#include <mutex>
#include <thread>

namespace gpubuf::network {

/// A sender that has proved that it has the key, and waits for Link::accept().
struct Caller {
    Owned<fi_info> info;
    Address address;
    Answer answer;
};

class Listener {
public:
    Listener(const LinkOptions &options, const Host &host);
    ~Listener();

    /// Until this is called again, other senders are told that the receiver is busy.
    Caller next();

private:
    void run() noexcept;
    void answer(Event request);

    Host host_;
    Challenger challenger_;
    Address address_;
    Owned<fi_info> info_;
    Fabric fabric_;
    Owned<fid_pep> endpoint_;
    std::optional<Strangers> strangers_;
    Address admitted_;
    Clock::time_point quiet_until_{}; // so that strangers cannot fill the log

    Fd has_news_;
    Fd must_end_;
    std::mutex mutex_; // guards the next three
    bool is_busy_ = false;
    std::optional<Caller> caller_;
    std::exception_ptr failure_;
    std::thread thread_;
};

} // namespace gpubuf::network
