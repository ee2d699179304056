// SPDX-License-Identifier: MIT
// A mono YUV4MPEG2 stream, to a file or standard output.
#pragma once

#include "format.hpp"
#include "system.hpp"

#include <cstddef>
#include <span>
#include <string>

namespace grab {

class Output {
public:
    /// Replaces the file's contents. `path` may be "-".
    Output(const std::string &path, const Format &format);

    /// False if the reader of a pipe has left. After an error a file ends at its last whole frame.
    [[nodiscard]] bool write(const FrameInfo &info, std::span<const std::byte> luma);

    /// Some file systems report a full disk only here.
    void close();

private:
    bool write_bytes(std::span<const std::byte> bytes);

    std::string name_;
    Fd fd_;
    bool is_ours_; // standard output may hold more than this stream, so it is never truncated
    off_t whole_size_ = 0;
};

} // namespace grab
