// SPDX-License-Identifier: MIT
// Working out a conversion's job from a format and options.
#pragma once

#include "base/pixel_formats.hpp"
#include "convert/job.hpp"

#include <gpubuf/gpubuf.h>

namespace gpubuf::impl::convert {

/// With what the converter assumes in place of what is unknown.
gpubuf_video settled_video(const PixelLayout &pixels, gpubuf_video video) noexcept;

/// All but the planes, the output's memory and the tiles. Throws for bad options.
Job plan(const PixelLayout &pixels, const gpubuf_format &format, uint32_t width, uint32_t height,
         const gpubuf_converter_options &options);

/// Points the channels into a frame at `data`. Throws unless the planes hold the whole picture.
void set_planes(Job &job, const PixelLayout &pixels, const gpubuf_format &format,
                const gpubuf_plane *planes, const void *data);

} // namespace gpubuf::impl::convert
