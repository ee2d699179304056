// SPDX-License-Identifier: MIT
// Bytes from a file or standard input. Unbuffered, so that pixels go straight into their slot.
#pragma once

#include "common.hpp"

namespace gpubuf::sources::y4m {

class Input {
public:
    /// `path` may be "-".
    explicit Input(const std::string &path);

    /// Both return a short count only at the end of the input. They throw GPUBUF_END once `stop_fd`
    /// is readable.
    size_t read(std::span<std::byte> bytes);
    size_t skip(size_t count);

    int stop_fd = -1;

private:
    PrivateFd fd_;                   // a child's copy would keep a pipe open
    std::vector<std::byte> discard_; // empty for a regular file
};

} // namespace gpubuf::sources::y4m
