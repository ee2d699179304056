// SPDX-License-Identifier: MIT
// Numbers and outside text, made fit for a terminal.
#pragma once

#include "../examples/grab/formatting.hpp"

#include <cstdint>
#include <string>
#include <string_view>

namespace tool {

/// In double quotes, with control characters and invalid UTF-8 escaped.
std::string quote(std::string_view text);

/// The same escapes for a whole message, whose own quotes stay as they are.
std::string printable(std::string_view text);

/// "512 B", "4 MiB", "23.7 MiB".
std::string size_text(uint64_t bytes);

} // namespace tool
