// SPDX-License-Identifier: MIT
// Taking ownership of a new fd. Every fd of the library's comes through here.
#pragma once

#include "base/fd.hpp"
#include "os/error.hpp"

#include <fcntl.h>

namespace gpubuf::impl {

/// In a process whose standard streams are closed, a new fd can be 0, 1 or 2, and printf() would
/// then write to it. So it is moved above them. After a failure it is empty, and errno says why.
inline Fd adopt(int result) noexcept {
    if (result < 0 || result > STDERR_FILENO) {
        return Fd{result};
    }
    Fd moved{fcntl(result, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)};
    const int error = errno;
    close(result);
    errno = error == EINVAL ? EMFILE : error; // RLIMIT_NOFILE allows no fd above them
    return moved;
}

/// The same, but throws.
inline Fd adopt(int result, const char *what) {
    Fd fd = adopt(result);
    checked(fd.get(), what);
    return fd;
}

} // namespace gpubuf::impl
