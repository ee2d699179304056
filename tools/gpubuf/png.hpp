// SPDX-License-Identifier: MIT
// A picture as a PNG file's bytes, by libpng, which is loaded when it is first used.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tool {

/// `pixels` is rows with no padding, of 8-bit grey or, with three channels, RGB.
std::vector<uint8_t> encode_png(std::span<const uint8_t> pixels, uint32_t width, uint32_t height,
                                uint32_t channels);

} // namespace tool
