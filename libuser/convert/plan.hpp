// SPDX-License-Identifier: MIT
// Working out a conversion's job from a format and options.
#pragma once

#include "base/pixel_formats.hpp"
#include "convert/job.hpp"

#include <gpubuf/gpubuf.h>

namespace gpubuf::impl::convert {

/// With what the converter assumes in place of what is unknown.
gpubuf_video settled_video(const PixelLayout &pixels, gpubuf_video video) noexcept;

/// All but the source, the boxes, the output's memory and the tiles. Throws for bad options.
Job plan(const PixelLayout &pixels, const gpubuf_format &format, uint32_t width, uint32_t height,
         const gpubuf_converter_options &options);

/// For a picture of the format's size, in the first `size` bytes at an address that is still to be
/// set. Throws unless the planes hold all of it.
Source source_of(const PixelLayout &pixels, const gpubuf_format &format,
                 std::span<const gpubuf_plane> planes, uint64_t size, int field_order);

} // namespace gpubuf::impl::convert
