// SPDX-License-Identifier: MIT
#include "output.hpp"

#include "common/stop.hpp"
#include "text.hpp"

#include <fcntl.h>
#include <poll.h>

#include <filesystem>
#include <numeric>
#include <thread>

namespace grab {
namespace {

// A blocking open() of a FIFO that has no reader yet would sleep through a stop.
int create(const std::string &path) {
    std::error_code ignored;
    const bool fifo = std::filesystem::is_fifo(path, ignored);
    const int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY | (fifo ? O_NONBLOCK : 0);
    while (!stop::requested()) {
        if (const int fd = open(path.c_str(), flags, 0666); fd >= 0 || !fifo || errno != ENXIO) {
            return fd;
        }
        std::this_thread::sleep_for(std::chrono::milliseconds{10});
    }
    throw stop::Interrupted{};
}

// Another writer's bytes must not break a line.
bool is_visible(std::string_view text) {
    return std::ranges::all_of(text, [](char letter) { return letter > ' ' && letter <= '~'; });
}

// What a format cannot say comes from the stream's own header, if it had one. ffmpeg has no mono14,
// and would read it as 8 bits.
std::string header_for(const gpubuf::Format &format, const Luma &luma) {
    const auto tag = [&format](char letter, std::string_view otherwise) {
        const std::string_view given = y4m_tag(format, letter);
        const std::string_view value = !given.empty() && is_visible(given) ? given : otherwise;
        return value.empty() ? "" : text::format(" {}{}", letter, value);
    };
    const auto [frames, seconds] = format.frame_rate;
    const uint32_t common = std::gcd(frames, seconds);
    const std::string rate =
        seconds != 0 ? text::format("{}:{}", frames / common, seconds / common) : "";
    // In the order of their enums. A frame that is one field is a whole picture of that height.
    constexpr std::array orders{"", "p", "t", "b", "t", "b", "p", "p", "p"};
    constexpr std::array ranges{"", " XCOLORRANGE=LIMITED", " XCOLORRANGE=FULL"};
    constexpr std::array matrices{"", "BT601", "BT709", "BT2020", "SMPTE240M"};
    const auto [given, range, order] = format.video;
    const int encoding = has_guessed_encoding(format) ? 0 : given;
    return text::format("YUV4MPEG2 W{} H{}{}{}{} C{}{}{}{}{}\n", luma.width, luma.height,
                        tag('F', rate), tag('I', orders.at(order)), tag('A', ""),
                        luma.bits == 14 ? "420p" : "mono",
                        luma.bits == 8 ? "" : std::to_string(luma.bits), ranges.at(range),
                        encoding != 0 ? " XCOLORMATRIX=" : "", matrices.at(encoding));
}

std::string neutral_chroma(const Luma &luma) {
    std::string chroma(
        luma.bits == 14 ? size_t{4} * ((luma.width + 1) / 2) * ((luma.height + 1) / 2) : 0, '\0');
    for (size_t high = 1; high < chroma.size(); high += 2) {
        chroma[high] = 0x20;
    }
    return chroma;
}

} // namespace

bool has_guessed_encoding(const gpubuf::Format &format) {
    return format.video.encoding != GPUBUF_ENCODING_UNKNOWN && !y4m_tag(format, 'W').empty() &&
           std::string_view{format.metadata}.find(" XCOLORMATRIX=") == std::string_view::npos;
}

std::string interlacing_of(const gpubuf::Frame &frame) {
    const gpubuf::Format &format = frame.format();
    if (y4m_tag(format, 'W').empty() || format.plane_count == 0) {
        return {};
    }
    const gpubuf_plane &last = format.planes[format.plane_count - 1];
    const auto bytes = frame.bytes<char>();
    const std::string_view tag = bytes.size() == last.offset + size_t{last.pitch} * last.height + 3
                                     ? std::string_view{bytes.last(3).data(), 3}
                                     : "";
    return std::string{is_visible(tag) ? tag : ""};
}

Output::Output(const std::string &path, const gpubuf::Format &format, const Luma &luma)
    : name_{path == "-" ? "standard output" : quote(path)},
      fd_{path == "-" ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : create(path)}, is_ours_{path !=
                                                                                           "-"},
      luma_{luma}, order_{gpubuf::video_of(format).field_order}, chroma_{neutral_chroma(luma)} {
    if (fd_.get() < 0) {
        posix::fail_errno("create", name_);
    }
    if (isatty(fd_.get()) != 0) {
        fail("{} is a terminal; pipe the video into a player, or name a file", name_);
    }
    const auto header = header_for(format, luma);
    write_bytes(std::as_bytes(std::span{header})); // a closed pipe shows again at the first frame
    whole_size_ = std::ssize(header);
}

bool Output::write(const std::string &tag, std::span<const std::byte> luma) {
    const auto line = (tag.empty() ? "FRAME" : "FRAME I" + tag) + '\n';
    if (!write_bytes(std::as_bytes(std::span{line})) || !write_bytes(interleaved(luma)) ||
        !write_bytes(std::as_bytes(std::span{chroma_}))) {
        return false;
    }
    whole_size_ += std::ssize(line) + std::ssize(luma) + std::ssize(chroma_);
    return true;
}

std::span<const std::byte> Output::interleaved(std::span<const std::byte> luma) {
    using enum gpubuf::FieldOrder;
    if (order_ != sequential_top_first && order_ != sequential_bottom_first) {
        return luma;
    }
    rows_.resize(luma.size());
    const size_t size = luma_.row_size();
    const size_t height = luma_.height;
    const size_t older = order_ == sequential_bottom_first ? 1 : 0; // the parity of its rows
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
