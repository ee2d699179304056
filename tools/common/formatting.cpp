// SPDX-License-Identifier: MIT
#include "common/formatting.hpp"

namespace text {

std::string vformat(fmt::string_view pattern, fmt::format_args args) {
    return fmt::vformat(pattern, args);
}

void vprint(std::FILE *file, fmt::string_view pattern, fmt::format_args args) {
    fmt::vprint(file, pattern, args);
}

} // namespace text
