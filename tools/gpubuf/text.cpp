// SPDX-License-Identifier: MIT
#include "text.hpp"

namespace tool {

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

} // namespace tool
