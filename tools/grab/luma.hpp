// SPDX-License-Identifier: MIT
// Where the 8-bit luma lies in the first plane of each pixel format.
#pragma once

#include <gpubuf/gpubuf.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace grab {

using Plane = gpubuf::Plane<const uint8_t>;

/// The luma of pixel x is byte `first + x * step` of its row.
struct Packing {
    int step = 1;
    int first = 0;
};

/// Empty for a format with no 8-bit luma, such as RGB, Bayer or JPEG.
std::optional<Packing> luma_packing(uint32_t fourcc);

/// Every format that has one, the cheapest to filter first.
std::vector<uint32_t> luma_fourccs();

/// Its four characters, which may be any bytes.
std::string fourcc_name(uint32_t fourcc);

} // namespace grab
