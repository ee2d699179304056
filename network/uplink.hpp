// SPDX-License-Identifier: MIT
// The sender's end of a link: connecting, and what the receiver has granted and said.
#pragma once

#include "network/commands.hpp"
#include "network/handshake.hpp"
#include "network/link.hpp"

namespace gpubuf::network {

class Uplink {
public:
    /// Connects, and checks the receiver's proof.
    Uplink(const std::string &provider, const Address &address, Prover &prover, int stop_fd,
           Totals &totals);

    [[nodiscard]] Link &link() noexcept { return *link_; }

    /// Handles the receiver's messages. Throws an Error if it has refused the ring.
    void poll();

    /// Polls until `is_done()`, which it also asks when `fd` is readable.
    template <class Done> void wait_until(Done is_done, int fd = -1) {
        for (poll(); !is_done(); poll()) {
            link_->wait(100ms, fd);
        }
    }

    /// The slots that may be written, in the order in which they were granted.
    std::deque<Credit> credits;

    /// The frames that have been sent, but may not have arrived. The others are in the totals.
    std::deque<Publish> unconfirmed;

    /// Sends an End, and waits until the receiver has it.
    void finish(const Message &end);

private:
    void confirm(uint64_t published);

    std::unique_ptr<Link> link_;
    Totals &totals_;
    uint64_t confirmed_frames_ = 0;
    bool has_ended_ = false;
    bool is_confirmed_ = false;
};

} // namespace gpubuf::network
