// SPDX-License-Identifier: MIT
// Pixel formats: laying out their planes, and checking a layout that someone else made.
#pragma once

#include <gpubuf/gpubuf.h>

#include <optional>
#include <span>
#include <string>

namespace gpubuf::impl {

/// Throws GPUBUF_ERROR_INVALID unless both are 1 to 65,536.
void check_sides(uint32_t width, uint32_t height, const char *what);

/// With the planes back to back, or nothing for an unknown fourcc. A `pitch` of 0 is no padding.
std::optional<gpubuf_format> lay_out(uint32_t fourcc, uint32_t width, uint32_t height,
                                     uint32_t pitch);

/// Whether all of a plane lies in the first `size` bytes.
bool fits(const gpubuf_plane &plane, uint64_t size) noexcept;

/// Whether the first `bytes_used` bytes of a frame hold all of these planes.
bool covers(uint64_t bytes_used, std::span<const gpubuf_plane> planes) noexcept;

/// Throws GPUBUF_ERROR_INVALID unless every plane lies inside the frame.
void check_format(const gpubuf_format &format);

std::string fourcc_text(uint32_t fourcc);

} // namespace gpubuf::impl
