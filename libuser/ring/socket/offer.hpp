// SPDX-License-Identifier: MIT
// Mapping the ring that another process offers, without trusting it.
#pragma once

#include "os/socket.hpp"
#include "ring/shared/subscription.hpp"

namespace gpubuf::impl {

/// The frames, the control block and the metadata.
using OfferedFds = std::array<Fd, max_passed_fds>;

/// All of a process's readers of one ring share one mapping, and so one registration.
std::shared_ptr<const RingMemory> map_offer(const Offer &offer, OfferedFds fds);

[[noreturn]] void fail_garbled();

} // namespace gpubuf::impl
