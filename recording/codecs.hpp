// SPDX-License-Identifier: MIT
// Decompression. Like the CRC, it is by libraries that are loaded when they are first used.
#pragma once

#include "recording/fields.hpp"

#include <functional>

namespace gpubuf::recording {

inline constexpr std::string_view zstd_magic{"\x28\xb5\x2f\xfd"};

/// Each gives `take` the result, a piece at a time. They throw Malformed.
void unpack_zstd(Cursor stored, const std::function<void(Bytes)> &take);
void unpack_lz4(Cursor stored, const std::function<void(Bytes)> &take);

} // namespace gpubuf::recording
