// SPDX-License-Identifier: MIT
// An owned file descriptor, and errors from system calls.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace grab {

class Fd {
public:
    explicit Fd(int fd) noexcept : fd_{fd} {}
    Fd(Fd &&other) noexcept : fd_{other.release()} {}
    Fd &operator=(Fd &&) = delete;

    ~Fd() {
        if (fd_ >= 0) {
            ::close(fd_);
        }
    }

    [[nodiscard]] int get() const noexcept { return fd_; }
    [[nodiscard]] int release() noexcept { return std::exchange(fd_, -1); }

private:
    int fd_;
};

/// Throws "cannot VERB OBJECT: " and the text of errno.
[[noreturn]] inline void fail_errno(std::string_view verb, std::string_view object) {
    const int error = errno;
    throw std::system_error{error, std::generic_category(),
                            "cannot " + std::string{verb} + " " + std::string{object}};
}

} // namespace grab
