// SPDX-License-Identifier: MIT
#include "output.hpp"

#include "common/stop.hpp"
#include "text.hpp"
#include "y4m_header.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <thread>

namespace grab {
namespace {

bool is_fifo(const std::string &path) {
    struct stat status {};
    return stat(path.c_str(), &status) == 0 && S_ISFIFO(status.st_mode);
}

// A blocking open() of a FIFO that has no reader yet would sleep through a stop.
int create(const std::string &path) {
    const bool fifo = is_fifo(path);
    const int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY | (fifo ? O_NONBLOCK : 0);
    while (!stop::requested()) {
        if (const int fd = open(path.c_str(), flags, 0666); fd >= 0 || !fifo || errno != ENXIO) {
            return fd;
        }
        std::this_thread::sleep_for(std::chrono::milliseconds{10});
    }
    throw stop::Interrupted{};
}

} // namespace

Output::Output(const std::string &path, const Format &format)
    : name_{path == "-" ? "standard output" : quote(path)}, fd_{path == "-"
                                                                    ? fcntl(STDOUT_FILENO,
                                                                            F_DUPFD_CLOEXEC, 0)
                                                                    : create(path)},
      is_ours_{path != "-"}, format_{format}, chroma_{y4m::neutral_chroma(format)} {
    if (fd_.get() < 0) {
        posix::fail_errno("create", name_);
    }
    if (isatty(fd_.get()) != 0) {
        fail("{} is a terminal; pipe the video into a player, or name a file", name_);
    }
    const auto header = y4m::luma_header(format);
    write_bytes(std::as_bytes(std::span{header})); // a closed pipe shows again at the first frame
    whole_size_ = std::ssize(header);
}

bool Output::write(const FrameInfo &info, std::span<const std::byte> luma) {
    const auto line = y4m::frame_line(info);
    if (!write_bytes(std::as_bytes(std::span{line})) || !write_bytes(interleaved(luma)) ||
        !write_bytes(std::as_bytes(std::span{chroma_}))) {
        return false;
    }
    whole_size_ += std::ssize(line) + std::ssize(luma) + std::ssize(chroma_);
    return true;
}

std::span<const std::byte> Output::interleaved(std::span<const std::byte> luma) {
    if (!format_.fields_apart) {
        return luma;
    }
    rows_.resize(luma.size());
    const size_t size = format_.row_size();
    const size_t height = format_.height;
    const size_t older = format_.interlace == 'b' ? 1 : 0; // the parity of its rows
    const size_t older_rows = (height + 1 - older) / 2;
    for (size_t y = 0; y < height; ++y) {
        const size_t stored = y / 2 + (y % 2 == older ? 0 : older_rows);
        std::ranges::copy(luma.subspan(stored * size, size), &rows_[y * size]);
    }
    return rows_;
}

void Output::close() {
    if (::close(fd_.release()) != 0) {
        posix::fail_errno("write", name_);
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
        } else if (error == EAGAIN) { // the pipe is non-blocking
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
