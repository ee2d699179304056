// SPDX-License-Identifier: MIT
// Sizes as people type them.
#pragma once

#include <cstdint>
#include <string_view>

namespace gpubuf::impl {

/// See gpubuf_parse_size. Throws GPUBUF_ERROR_INVALID, with the text and the cause.
uint64_t parse_size(std::string_view text);

} // namespace gpubuf::impl
