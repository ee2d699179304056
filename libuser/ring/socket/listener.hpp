// SPDX-License-Identifier: MIT
// The socket file at which a ring is shared, and who may use it.
#pragma once

#include "base/private_fd.hpp"

#include <optional>
#include <string>

#include <sys/stat.h>

namespace gpubuf::impl {

class Listener {
public:
    /// Replaces a dead writer's socket, and nothing else. `group` may be null.
    Listener(const std::string &path, const char *group);
    Listener(const Listener &) = delete;
    Listener &operator=(const Listener &) = delete;

    /// Removes the file, if it is still this socket.
    ~Listener();

    [[nodiscard]] int fd() const noexcept { return socket_.get(); }
    [[nodiscard]] const std::string &path() const noexcept { return path_; }

    /// By the peer's credentials, whatever the file's mode has become.
    [[nodiscard]] bool admits(int connection) const;

private:
    explicit Listener(const char *group);

    uid_t owner_ = geteuid();
    std::optional<gid_t> group_;
    PrivateFd socket_;
    std::string path_; // absolute, in case the process changes its folder; empty until bound
    struct stat file_ {};
};

} // namespace gpubuf::impl
