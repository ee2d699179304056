// SPDX-License-Identifier: MIT
// A YUV4MPEG2 stream of luma, to a file or standard output.
#pragma once

#include "common/system.hpp"
#include "luma.hpp"

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace grab {

/// Whether it is that of a YUV4MPEG2 stream which names no colour matrix.
bool has_guessed_encoding(const gpubuf::Format &format);

/// The letters of the YUV4MPEG2 I tag that follow a frame's planes, if it has any.
std::string interlacing_of(const gpubuf::Frame &frame);

class Output {
public:
    /// Replaces the file's contents. `path` may be "-".
    Output(const std::string &path, const gpubuf::Format &format, const Luma &luma);

    [[nodiscard]] const Luma &luma() const noexcept { return luma_; }

    /// False if the reader of a pipe has left. After an error a file ends at its last whole frame.
    [[nodiscard]] bool write(const std::string &tag, std::span<const std::byte> luma);

    /// Some file systems report a full disk only here.
    void close();

private:
    std::span<const std::byte> interleaved(std::span<const std::byte> luma);
    bool write_bytes(std::span<const std::byte> bytes);

    std::string name_;
    posix::Fd fd_;
    bool is_ours_; // standard output may hold more than this stream, so it is never truncated
    Luma luma_;
    gpubuf::FieldOrder order_;
    std::string chroma_;
    std::vector<std::byte> rows_;
    off_t whole_size_ = 0;
};

} // namespace grab
