// SPDX-License-Identifier: MIT
// Bytes from a file or standard input. Unbuffered, so that pixels go straight into their slot.
#pragma once

#include "common/system.hpp"

#include <sys/stat.h>

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace grab {

class Input {
public:
    /// `path` may be "-".
    explicit Input(const std::string &path);

    /// Both return a short count only at the end of the input, or after stop::request().
    size_t read(std::span<std::byte> bytes);
    size_t skip(size_t count);

    /// Whether writing to `file` would change what is being read, under whatever name.
    [[nodiscard]] bool is(const struct stat &file) const noexcept;

    /// For messages.
    [[nodiscard]] const std::string &name() const noexcept { return name_; }

private:
    std::string name_;
    posix::Fd fd_;
    struct stat status_ {};
    std::vector<std::byte> discard_;
};

} // namespace grab
