// SPDX-License-Identifier: MIT
// Unix sockets that carry whole messages, and fds with them.
#pragma once

#include "base/private_fd.hpp"
#include "os/wait.hpp"

#include <optional>
#include <span>
#include <string>

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

namespace gpubuf::impl {

inline constexpr size_t max_passed_fds = 3;

/// Non-blocking.
PrivateFd make_socket();

/// Throws for a path that a socket cannot have.
sockaddr_un socket_address(const std::string &path);

/// A short name that has no file, and goes with its socket: see unix(7).
sockaddr_un abstract_address(std::string_view name) noexcept;

/// Both return 0 or the errno.
int try_bind(const PrivateFd &socket, const sockaddr_un &address) noexcept;
int try_connect(const PrivateFd &socket, const sockaddr_un &address) noexcept;

/// Of the process that connected, or that listens. Empty if the system does not say.
std::optional<ucred> peer_of(int socket) noexcept;

/// Never waits and raises no SIGPIPE. Returns 0 or the errno.
int send_bytes(int socket, const void *data, size_t size, std::span<const int> fds = {}) noexcept;

struct Received {
    size_t length; // of the whole message; 0 after a hang-up
    int error;     // 0, or why the message or its fds could not be received
};

/// Never waits: returns nothing if there is no message yet. Fds that `fds` has no room for are
/// closed.
std::optional<Received> receive_bytes(int socket, void *data, size_t size,
                                      std::span<Fd> fds = {}) noexcept;

/// Waits through signals. Returns whether any fd has an event. It may return early, and POLLIN may
/// be spurious.
bool poll_until(std::span<pollfd> fds, const Deadline &deadline) noexcept;

/// An eventfd: a flag that poll() can wait for.
class PollableFlag {
public:
    PollableFlag();

    void raise() noexcept;
    void lower() noexcept;
    [[nodiscard]] bool raised() const noexcept { return raised_; }
    [[nodiscard]] int fd() const noexcept { return fd_.get(); }

private:
    PrivateFd fd_;
    std::atomic<bool> raised_ = false;
};

/// An fd that is readable while a watched fd is, or while the flag is raised.
class Readiness {
public:
    Readiness();
    explicit Readiness(int watched) : Readiness{} { watch(watched); }

    void watch(int watched) const;
    void unwatch(int watched) const noexcept;

    [[nodiscard]] int fd() const noexcept { return epoll_.get(); }

    PollableFlag flag;

private:
    PrivateFd epoll_;
};

} // namespace gpubuf::impl
