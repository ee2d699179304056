// SPDX-License-Identifier: MIT
#include "common/formatting.hpp"

namespace text {

std::string vformat(fmt::string_view pattern, fmt::format_args args) {
    return fmt::vformat(pattern, args);
}

void vprint(std::FILE *file, fmt::string_view pattern, fmt::format_args args) {
    fmt::vprint(file, pattern, args);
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

} // namespace text
