// SPDX-License-Identifier: MIT
#include "y4m/input.hpp"

#include <poll.h>

namespace gpubuf::sources::y4m {

Input::Input(const std::string &path) {
    // Not inside PrivateFd, which holds up fork() and would do so until a FIFO had a writer.
    Fd fd = adopt(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                              : open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY),
                  "cannot open it");
    if (isatty(fd.get()) != 0) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "it is a terminal; pipe a video in, or name a file");
    }
    struct stat file {};
    checked(fstat(fd.get(), &file), "cannot open it");
    if (!S_ISREG(file.st_mode)) {
        // Best effort: at the default 64 KiB, a 1080p frame takes 48 trips through the scheduler.
        constexpr int pipe_size = 1 << 20;
        fcntl(fd.get(), F_SETPIPE_SZ, pipe_size);
        discard_.resize(pipe_size);
    }
    fd_ = PrivateFd{[&fd] { return std::move(fd); }};
}

size_t Input::read(std::span<std::byte> bytes) {
    size_t done = 0;
    while (done < bytes.size()) {
        std::array fds{pollfd{stop_fd, POLLIN, 0}, pollfd{fd_.get(), POLLIN, 0}};
        const bool polled = poll(fds.data(), fds.size(), -1) > 0;
        if (fds[0].revents != 0) {
            fail(GPUBUF_END, "the camera has stopped");
        }
        const ssize_t count = polled ? ::read(fd_.get(), &bytes[done], bytes.size() - done) : -1;
        if (count == 0) {
            break;
        }
        if (count > 0 || (errno != EINTR && errno != EAGAIN)) {
            done += checked(count, "cannot read it");
        }
    }
    return done;
}

size_t Input::skip(size_t count) {
    if (discard_.empty()) {
        // Seeking past the end succeeds, so only the size can tell that the file is cut off.
        const off_t end =
            checked(lseek(fd_.get(), static_cast<off_t>(count), SEEK_CUR), "cannot read it");
        struct stat file {};
        checked(fstat(fd_.get(), &file), "cannot read it");
        return count - static_cast<size_t>(
                           std::clamp<off_t>(end - file.st_size, 0, static_cast<off_t>(count)));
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

} // namespace gpubuf::sources::y4m
