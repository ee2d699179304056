// SPDX-License-Identifier: MIT
// Unix sockets that carry whole messages, and fds with them.
#pragma once

#include "os/private_fd.hpp"
#include "os/wait.hpp"

#include <optional>
#include <span>
#include <string>

#include <poll.h>
#include <sys/un.h>

namespace gpubuf::impl {

inline constexpr size_t max_passed_fds = 2;

/// Non-blocking.
PrivateFd make_socket();

/// Throws for a path that a socket cannot have.
sockaddr_un socket_address(const std::string &path);

/// Returns 0 or the errno.
int try_connect(const PrivateFd &socket, const sockaddr_un &address) noexcept;

/// Never waits and raises no SIGPIPE. Returns whether the message went.
bool send_bytes(int socket, const void *data, size_t size, std::span<const int> fds = {}) noexcept;

/// Never waits. Returns the message's whole length, 0 after a hang-up, or nothing if there is no
/// message yet. Fds that `fds` has no room for are closed.
std::optional<size_t> receive_bytes(int socket, void *data, size_t size,
                                    std::span<Fd> fds = {}) noexcept;

/// Waits through signals. Returns whether any fd has an event.
bool poll_until(std::span<pollfd> fds, const Deadline &deadline) noexcept;

/// An eventfd: a flag that poll() can wait for.
class PollableFlag {
public:
    PollableFlag();

    void raise() const noexcept;
    void lower() const noexcept;
    [[nodiscard]] int fd() const noexcept { return fd_.get(); }

private:
    Fd fd_;
};

} // namespace gpubuf::impl
