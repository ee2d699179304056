// SPDX-License-Identifier: MIT
// Text and numbers from /proc and /sys. A missing file, or one that says "max", gives no value.
// These throw if the process is out of fds or memory, which must not look like a missing file.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gpubuf::impl {

std::string read_text(const std::string &path);

/// The number on the line whose first word is `key`.
std::optional<int64_t> find_number(std::string_view text, std::string_view key);

std::optional<int64_t> read_number(const std::string &path);

/// Takes the first line off `text`, and returns it without its end.
std::string_view take_line(std::string_view &text) noexcept;

} // namespace gpubuf::impl
