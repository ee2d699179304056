// SPDX-License-Identifier: MIT
// Text that came from outside: paths, arguments and header bytes.
#pragma once

#include "common/formatting.hpp"

#include <charconv>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace grab {

using text::quote;

/// Empty unless `text` is nothing but decimal digits, with a value from `low` to `high`.
inline std::optional<uint64_t> parse_number(std::string_view text, uint64_t low, uint64_t high) {
    uint64_t value = 0;
    const char *last = text.data() + text.size();
    const auto [end, error] = std::from_chars(text.data(), last, value);
    if (error != std::errc{} || end != last || value < low || value > high) {
        return std::nullopt;
    }
    return value;
}

template <class Error = std::runtime_error, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args &&...args) {
    throw Error{text::format(format, std::forward<Args>(args)...)};
}

} // namespace grab
