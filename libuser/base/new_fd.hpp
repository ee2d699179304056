// SPDX-License-Identifier: MIT
// Taking ownership of a new fd, as the library does for each one, and telling files apart.
#pragma once

#include "error.hpp"
#include "fd.hpp"

#include <fcntl.h>
#include <sys/stat.h>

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

using FileId = std::pair<dev_t, ino_t>;

/// Zeros for an fd that is not open.
inline FileId file_id(const Fd &fd) noexcept {
    struct stat file {};
    fstat(fd.get(), &file);
    return {file.st_dev, file.st_ino};
}

} // namespace gpubuf::impl
