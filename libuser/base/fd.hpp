// SPDX-License-Identifier: MIT
// An owned file descriptor.
#pragma once

#include <cerrno>
#include <utility>

#include <sys/ioctl.h>
#include <unistd.h>

namespace gpubuf::impl {

class Fd {
public:
    Fd() = default;
    explicit Fd(int fd) noexcept : fd_{fd} {}
    Fd(Fd &&other) noexcept : fd_{other.release()} {}

    Fd &operator=(Fd other) noexcept {
        std::swap(fd_, other.fd_);
        return *this;
    }

    ~Fd() {
        if (fd_ >= 0) {
            close(fd_);
        }
    }

    [[nodiscard]] int get() const noexcept { return fd_; }
    [[nodiscard]] int release() noexcept { return std::exchange(fd_, -1); }
    explicit operator bool() const noexcept { return fd_ >= 0; }

    /// Returns 0 or the errno, and tries again after a signal.
    [[nodiscard]] int control(unsigned long request, void *argument) const noexcept {
        while (ioctl(fd_, request, argument) < 0) {
            if (errno != EINTR) {
                return errno;
            }
        }
        return 0;
    }

private:
    int fd_ = -1;
};

} // namespace gpubuf::impl
