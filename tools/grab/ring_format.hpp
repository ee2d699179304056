// SPDX-License-Identifier: MIT
// How a stream's description crosses a ring, so that a reader in another process loses none of it.
// The stream's YUV4MPEG2 tags are the format's metadata, and a frame's own tag follows its planes.
#pragma once

#include "format.hpp"

#include <gpubuf/gpubuf.hpp>

namespace grab {

/// With a grey `fourcc`, the frames are only the luma.
gpubuf::Format to_ring_format(const Format &format, uint32_t fourcc);

/// For any writer's ring of pictures. Without `needs_luma` it gives only the size.
Format from_ring_format(const gpubuf::Format &ring, bool needs_luma);

/// The bytes up to the end of the last plane.
size_t picture_size(const gpubuf::Format &ring);

/// Appends `info` to the picture in `slot`, and returns the bytes used.
size_t store_info(const FrameInfo &info, const gpubuf::Format &ring, std::span<char> slot);
FrameInfo load_info(const gpubuf::Frame &frame);

} // namespace grab
