// SPDX-License-Identifier: MIT
#include "output.hpp"

#include "text.hpp"
#include "y4m_header.hpp"

#include <fcntl.h>
#include <poll.h>

namespace grab {

Output::Output(const std::string &path, const Format &format)
    : name_{path == "-" ? "standard output" : quote(path)},
      fd_{path == "-"
              ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
              : open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0666)},
      is_ours_{path != "-"} {
    if (fd_.get() < 0) {
        fail_errno("create", name_);
    }
    if (isatty(fd_.get()) != 0) {
        fail("{} is a terminal; pipe the video into a player, or name a file", name_);
    }
    const auto header = y4m::mono_header(format);
    write_bytes(std::as_bytes(std::span{header})); // a closed pipe shows again at the first frame
    whole_size_ = std::ssize(header);
}

bool Output::write(const FrameInfo &info, std::span<const std::byte> luma) {
    const auto line = y4m::frame_line(info);
    if (!write_bytes(std::as_bytes(std::span{line})) || !write_bytes(luma)) {
        return false;
    }
    whole_size_ += std::ssize(line) + std::ssize(luma);
    return true;
}

void Output::close() {
    if (::close(fd_.release()) != 0) {
        fail_errno("write", name_);
    }
}

bool Output::write_bytes(std::span<const std::byte> bytes) {
    while (!bytes.empty()) {
        const ssize_t count = ::write(fd_.get(), bytes.data(), bytes.size());
        const int error = errno;
        if (count >= 0) {
            bytes = bytes.subspan(count);
        } else if (error == EPIPE) {
            return false;
        } else if (error == EAGAIN) { // whoever made the pipe left it non-blocking
            pollfd writable{fd_.get(), POLLOUT, 0};
            poll(&writable, 1, -1);
        } else if (error != EINTR) {
            if (is_ours_) {
                // Fails on a device, and the write's error is the one to report.
                [[maybe_unused]] const int ignored = ftruncate(fd_.get(), whole_size_);
            }
            throw std::system_error{error, std::generic_category(), "cannot write " + name_};
        }
    }
    return true;
}

} // namespace grab
