// SPDX-License-Identifier: MIT
// How far the receiver's CLOCK_MONOTONIC is ahead of the sender's.
#pragma once

#include "network/messages.hpp"

namespace gpubuf::network {

/// A round trip gives the offset to within half of its own time. The best one so far is kept, until
/// the clocks may have drifted by more than a new one's error.
class ClockOffset {
public:
    void add(const Pong &pong, int64_t now) {
        if (pong.receiver_ns < 0 || pong.receiver_ns > now) {
            throw LinkLost{"the sender answered a ping that was never sent"};
        }
        constexpr int64_t drift = 10'000; // one part in this many
        const int64_t error = (now - pong.receiver_ns) / 2;
        if (round_trips_++ == 0 || error <= error_ + (now - measured_at_) / drift) {
            offset_ = static_cast<uint64_t>(now - error) - static_cast<uint64_t>(pong.sender_ns);
            error_ = error;
            measured_at_ = now;
        }
    }

    [[nodiscard]] bool is_known() const noexcept { return round_trips_ >= 8; }

    [[nodiscard]] int64_t to_local(int64_t timestamp_ns) const noexcept {
        return static_cast<int64_t>(static_cast<uint64_t>(timestamp_ns) + offset_);
    }

private:
    uint64_t offset_ = 0; // modulo 2^64
    int64_t error_ = 0;
    int64_t measured_at_ = 0;
    uint64_t round_trips_ = 0;
};

} // namespace gpubuf::network
