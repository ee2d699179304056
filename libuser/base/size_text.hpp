// SPDX-License-Identifier: MIT
// Byte counts for people to read.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <string>

namespace gpubuf::impl {

/// "512 B", "4 MiB", "23.7 MiB". The decimal point does not follow the locale.
inline std::string size_text(uint64_t bytes) {
    constexpr std::array units{" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"};
    size_t unit = 0;
    auto value = static_cast<double>(bytes);
    for (; value >= 1024; value /= 1024) {
        ++unit;
    }
    const long tenths = std::lround(value * 10);
    const bool whole = value == std::floor(value);
    return std::to_string(tenths / 10) + (whole ? "" : "." + std::to_string(tenths % 10)) +
           units.at(unit);
}

} // namespace gpubuf::impl
