// SPDX-License-Identifier: MIT
// An fd that no forked child may keep: its closing tells someone that this process has died, or it
// holds memory that the child cannot use.
#pragma once

#include "fd.hpp"
#include "process.hpp"

#include <functional>

namespace gpubuf::impl {

/// Closed in a forked child, where it then counts as empty.
class PrivateFd {
public:
    PrivateFd() = default;

    /// fork() waits while `open` runs, so that no child gets the fd before it is known here.
    explicit PrivateFd(const std::function<Fd()> &open);

    PrivateFd(PrivateFd &&) noexcept = default;

    PrivateFd &operator=(PrivateFd other) noexcept {
        std::swap(origin_, other.origin_);
        std::swap(fd_, other.fd_);
        return *this;
    }

    ~PrivateFd();

    /// Throws in a forked child. `what` is the owner, as in "this attachment".
    [[nodiscard]] const Fd &of(const char *what) const {
        origin_.require(what);
        return fd_;
    }

    [[nodiscard]] int get() const noexcept { return origin_.forked() ? -1 : fd_.get(); }
    explicit operator bool() const noexcept { return get() >= 0; }

private:
    Origin origin_;
    Fd fd_;
};

} // namespace gpubuf::impl
