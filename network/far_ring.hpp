// SPDX-License-Identifier: MIT
// The receiver's ring, and what the sender's messages may do to it. It knows of no transport.
#pragma once

#include "network/messages.hpp"

#include <map>

namespace gpubuf::network {

class FarRing {
public:
    /// Throws an Error for a description that is invalid or past the limits.
    FarRing(const Describe &description, uint32_t slots, Totals &totals);

    [[nodiscard]] Ring &ring() noexcept { return ring_; }
    [[nodiscard]] uint64_t published() const noexcept { return published_; }

    /// A slot that the sender may now write, with addresses from the start of the ring's buffer.
    std::optional<Credit> grant();

    /// Whether grant() is waiting for the readers, and not for the sender.
    [[nodiscard]] bool awaits_readers() const noexcept { return granted_.size() < window_; }

    /// These throw LinkLost, or an Error, for a message that breaks the protocol.
    void begin(const Begin &message);
    void advance(const Progress &message);
    void publish(const Publish &message, Bytes meta);
    void abandon(const Abandon &message);

private:
    struct Granted {
        RingSlot slot;
        bool has_begun = false;
    };

    Granted &find(uint64_t slot);
    [[nodiscard]] bool is_wanted() const;

    Flow flow_;
    bool is_live_;
    Ring ring_;
    size_t window_;
    std::map<uint64_t, Granted> granted_;
    uint64_t published_ = 0;
    Totals &totals_;
};

} // namespace gpubuf::network
