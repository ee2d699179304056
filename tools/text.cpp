// SPDX-License-Identifier: MIT
#include "text.hpp"

#include <array>
#include <cmath>

namespace tool {

std::string quote(std::string_view text) {
    return text::format("{:?}", text);
}

std::string printable(std::string_view text) {
    const std::string quoted = quote(text);
    std::string result;
    for (size_t i = 1; i + 1 < quoted.size(); ++i) {
        if (quoted[i] == '\\' && (quoted[i + 1] == '"' || quoted[i + 1] == '\\')) {
            ++i;
        }
        result += quoted[i];
    }
    return result;
}

std::string size_text(uint64_t bytes) {
    constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    auto value = static_cast<double>(bytes);
    for (; value >= 1024; value /= 1024) {
        ++unit;
    }
    return text::format("{:.{}f} {}", value, value == std::floor(value) ? 0 : 1, units.at(unit));
}

} // namespace tool
