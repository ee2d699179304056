// SPDX-License-Identifier: MIT
// Numbers from /proc and /sys. A missing file, or one that says "max", gives no value.
#pragma once

#include <cstdint>
#include <fstream>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

namespace gpubuf::impl {

inline std::optional<int64_t> read_number(std::istream &&stream) {
    int64_t value = 0;
    return stream >> value ? std::optional{value} : std::nullopt;
}

inline std::optional<int64_t> read_number(const std::string &path) {
    return read_number(std::ifstream{path});
}

/// The number on the line whose first word is `key`.
inline std::optional<int64_t> read_number(const std::string &path, std::string_view key) {
    std::ifstream file{path};
    for (std::string word; file >> word;) {
        if (word == key) {
            return read_number(std::move(file));
        }
        file.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
    }
    return std::nullopt;
}

} // namespace gpubuf::impl
