// SPDX-License-Identifier: MIT
// Pictures and tensors: laying out their planes, and checking a layout that someone else made.
#pragma once

#include "base/pixel_formats.hpp"

namespace gpubuf::impl {

std::span<const gpubuf_pixel_format> all_pixel_formats() noexcept;

/// Throws GPUBUF_ERROR_INVALID unless both are 1 to 65,536.
void check_sides(uint32_t width, uint32_t height, const char *what);

/// With the planes back to back, or nothing for an unknown fourcc. A `pitch` of 0 is no padding.
std::optional<gpubuf_format> lay_out(uint32_t fourcc, uint32_t width, uint32_t height,
                                     uint32_t pitch);

/// Null for an unknown type.
const char *dtype_name(int dtype) noexcept;

/// With one plane, whose rows are the last dimension.
gpubuf_format lay_out_tensor(int dtype, std::span<const uint64_t> shape);

/// Throws GPUBUF_ERROR_INVALID unless every plane lies inside the frame, and the fields agree.
void check_format(const gpubuf_format &format);

void check_video(const gpubuf_video &video, const gpubuf_tensor &tensor);

/// The GPUBUF_FRAME_* flags that a frame of this format can have.
inline uint32_t frame_flags_of(const gpubuf_format &format) noexcept {
    const bool fields = format.video.field_order == GPUBUF_FIELDS_ALTERNATE;
    return GPUBUF_FRAME_DAMAGED | (fields ? GPUBUF_FRAME_BOTTOM_FIELD : 0);
}

/// These take any values, and give printable text.
std::string fourcc_text(uint32_t fourcc);
std::string tensor_text(const gpubuf_tensor &tensor);
std::string format_text(const gpubuf_format &format);

} // namespace gpubuf::impl
