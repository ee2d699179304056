// SPDX-License-Identifier: MIT
// Numbers and outside text, made fit for a terminal.
#pragma once

// g++ 13 sees overflows that are not there, inside fmt 9's floating-point code.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Warray-bounds"
#pragma GCC diagnostic ignored "-Wstringop-overflow"
#endif
#include <fmt/format.h>
#pragma GCC diagnostic pop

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
