// SPDX-License-Identifier: MIT
// Putting a question to a ring's writer, through its socket.
#pragma once

#include "os/socket.hpp"
#include "ring/protocol.hpp"

namespace gpubuf::impl {

/// Throws GPUBUF_ERROR_NO_WRITER if nothing listens there.
PrivateFd connect_to(const sockaddr_un &address);

struct Patience {
    std::chrono::seconds limit;
    int cancel_fd = -1; // the wait also ends when this is readable
};

/// Sends one message and receives one. Returns the whole answer's length, which is at least a
/// Verdict's. Throws GPUBUF_ERROR_TIMEOUT if none comes.
size_t exchange(const PrivateFd &socket, std::span<const std::byte> question,
                std::span<std::byte> answer, Patience patience, std::span<Fd> fds = {});

/// Whether a version 1 writer has refused a message that it does not know.
bool is_from_version_1(const Verdict &verdict) noexcept;

/// Throws the reason for a refusal.
void require_accepted(const Reply &reply);

[[noreturn]] void fail_full();

} // namespace gpubuf::impl
