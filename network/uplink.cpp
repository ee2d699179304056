// SPDX-License-Identifier: MIT
#include "network/uplink.hpp"

namespace gpubuf::network {

// The first request only fetches the challenge, which another sender may then use first.
Uplink::Uplink(const std::string &provider, const Address &address, Prover &prover, int stop_fd,
               Totals &totals)
    : totals_{totals} {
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

void Uplink::confirm(uint64_t published) {
    for (; confirmed_frames_ < published && !unconfirmed.empty(); ++confirmed_frames_) {
        count(totals_, unconfirmed.front());
        unconfirmed.pop_front();
    }
}

void Uplink::poll() {
    constexpr size_t busy = 16; // the frames' own messages then show that this side is alive
    while (const auto message = is_confirmed_ ? std::nullopt : link_->receive()) {
        if (const auto *credit = std::get_if<Credit>(&message->head);
            credit != nullptr && credits.size() < max_credits) {
            credits.push_back(*credit);
            confirm(credit->published);
        } else if (const auto *ping = std::get_if<Ping>(&message->head)) {
            confirm(ping->published);
            if (link_->backlog() < busy) {
                link_->send({Pong{ping->receiver_ns, now_ns()}});
            }
        } else if (const auto *end = std::get_if<End>(&message->head);
                   end != nullptr && end->status != GPUBUF_OK) {
            const Error error = error_in(*end, message->text());
            fail(GPUBUF_ERROR_SYSTEM, "the receiver refused the ring: ", error.what());
        } else if (end != nullptr && has_ended_) {
            confirm(UINT64_MAX);
            is_confirmed_ = true;
        } else {
            throw LinkLost{"the receiver sent a message out of turn"};
        }
    }
}

void Uplink::finish(const Message &end) {
    link_->send(end);
    has_ended_ = true;
    wait_until([this] { return is_confirmed_; });
}

} // namespace gpubuf::network
