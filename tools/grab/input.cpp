// SPDX-License-Identifier: MIT
#include "input.hpp"

#include "common/stop.hpp"
#include "text.hpp"

#include <fcntl.h>

#include <algorithm>

namespace grab {
namespace {

constexpr int pipe_size = 1 << 20;

} // namespace

Input::Input(const std::string &path)
    : name_{path == "-" ? "standard input" : quote(path)},
      fd_{path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                      : open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY)} {
    if (fd_.get() < 0 || fstat(fd_.get(), &status_) != 0) {
        posix::fail_errno("open", name_);
    }
    if (isatty(fd_.get()) != 0) {
        fail("{} is a terminal; pipe a video in, or name a file", name_);
    }
    if (!S_ISREG(status_.st_mode)) {
        discard_.resize(pipe_size);
        // Best effort: at the default 64 KiB, a 1080p frame takes 48 trips through the scheduler.
        fcntl(fd_.get(), F_SETPIPE_SZ, pipe_size);
    }
}

size_t Input::read(std::span<std::byte> bytes) {
    size_t done = 0;
    while (done < bytes.size() && stop::wait_readable(fd_.get())) {
        const auto rest = bytes.subspan(done);
        const ssize_t count = ::read(fd_.get(), rest.data(), rest.size());
        if (count == 0) {
            break;
        }
        if (count > 0) {
            done += count;
        } else if (errno != EINTR && errno != EAGAIN) {
            posix::fail_errno("read", name_);
        }
    }
    return done;
}

size_t Input::skip(size_t count) {
    if (S_ISREG(status_.st_mode)) {
        // Seeking past the end succeeds, so only the size can tell that the file is cut off.
        const off_t end = lseek(fd_.get(), static_cast<off_t>(count), SEEK_CUR);
        if (end < 0 || fstat(fd_.get(), &status_) != 0) {
            posix::fail_errno("read", name_);
        }
        return count - std::clamp<off_t>(end - status_.st_size, 0, static_cast<off_t>(count));
    }
    size_t done = 0;
    while (done < count) {
        const size_t step =
            read(std::span{discard_}.first(std::min(count - done, discard_.size())));
        if (step == 0) {
            break;
        }
        done += step;
    }
    return done;
}

bool Input::is(const struct stat &file) const noexcept {
    // A socket or a character device carries each direction apart.
    return file.st_dev == status_.st_dev && file.st_ino == status_.st_ino &&
           !S_ISSOCK(file.st_mode) && !S_ISCHR(file.st_mode);
}

} // namespace grab
