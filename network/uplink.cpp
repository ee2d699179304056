// SPDX-License-Identifier: MIT
#include "network/uplink.hpp"

namespace gpubuf::network {

// The first request only fetches the challenge, which another sender may then use first.
Uplink::Uplink(const std::string &provider, const Address &address, Prover &prover, int stop_fd) {
    for (int requests = 0; requests < 4; ++requests) {
        link_.reset();
        link_ = std::make_unique<Link>(find_route(provider, address, Role::connects), stop_fd);
        const auto [answer, was_accepted] = link_->connect(bytes_of(prover.request()));
        if (prover.is_admitted(answer, was_accepted)) {
            return;
        }
    }
    throw LinkLost{"the receiver keeps changing its challenge"};
}

void Uplink::poll() {
    constexpr size_t busy = 16; // the frames' own messages then show that this side is alive
    while (const auto message = is_confirmed_ ? std::nullopt : link_->receive()) {
        if (const auto *credit = std::get_if<Credit>(&message->head);
            credit != nullptr && credits.size() < max_credits) {
            credits.push_back(*credit);
        } else if (const auto *ping = std::get_if<Ping>(&message->head)) {
            if (link_->backlog() < busy) {
                link_->send({Pong{ping->receiver_ns, now_ns()}});
            }
        } else if (const auto *end = std::get_if<End>(&message->head)) {
            if (end->status != GPUBUF_OK) {
                const Error error = error_in(*end, message->text());
                fail(GPUBUF_ERROR_SYSTEM, "the receiver refused the ring: ", error.what());
            }
            is_confirmed_ = true;
        } else {
            throw LinkLost{"the receiver sent a message out of turn"};
        }
    }
}

void Uplink::finish(const Message &end) {
    link_->send(end);
    wait_until([this] { return is_confirmed_; });
}

} // namespace gpubuf::network
