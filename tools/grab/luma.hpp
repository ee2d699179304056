// SPDX-License-Identifier: MIT
// Where the luma lies in the first plane of each pixel format, and taking it out.
#pragma once

#include "format.hpp"
#include "pixel_formats.hpp"

#include <gpubuf/gpubuf.hpp>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace grab {

using gpubuf::impl::fourcc_name;
using Plane = gpubuf::Plane<const uint8_t>;

/// The luma of pixel x is sample `first + x * step` of its row.
struct Packing {
    int step = 1;
    int first = 0;
    gpubuf::impl::Samples samples{};
};

/// Empty for a format with no luma, such as RGB, Bayer or JPEG.
std::optional<Packing> luma_packing(uint32_t fourcc);

/// Every format that has one, the cheapest to filter first.
std::vector<uint32_t> luma_fourccs();

/// The luma as YUV4MPEG2 has it: rows back to back, of bytes or little-endian words. It is the
/// plane itself if that is laid out so, and otherwise a copy in `room`.
std::span<const uint8_t> gather_luma(Plane plane, Packing packing, const Format &format,
                                     std::vector<uint8_t> &room);

} // namespace grab
