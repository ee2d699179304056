// SPDX-License-Identifier: MIT
// fmt::format and fmt::print, compiled once. fmt is used as headers alone, so a file that called
// them itself would compile the whole library, which takes four times as long as the rest of it.
#pragma once

// g++ 13 sees overflows that are not there, inside fmt 9's floating-point code.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Warray-bounds"
#pragma GCC diagnostic ignored "-Wstringop-overflow"
#endif
#include <fmt/format.h>
#pragma GCC diagnostic pop

#include <cstdio>
#include <string>
#include <string_view>

namespace text {

std::string vformat(fmt::string_view pattern, fmt::format_args args);
void vprint(std::FILE *file, fmt::string_view pattern, fmt::format_args args);

template <class... Args> std::string format(fmt::format_string<Args...> pattern, Args &&...args) {
    return text::vformat(pattern, fmt::make_format_args(args...));
}

template <class... Args>
void print(std::FILE *file, fmt::format_string<Args...> pattern, Args &&...args) {
    text::vprint(file, pattern, fmt::make_format_args(args...));
}

template <class... Args> void print(fmt::format_string<Args...> pattern, Args &&...args) {
    text::vprint(stdout, pattern, fmt::make_format_args(args...));
}

/// In double quotes, with control characters and invalid UTF-8 escaped: safe for a terminal.
inline std::string quote(std::string_view text) {
    return text::format("{:?}", text);
}

/// The escapes of quote(), for a whole message, whose own quotes stay as they are.
std::string printable(std::string_view text);

} // namespace text
