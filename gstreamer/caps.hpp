// SPDX-License-Identifier: MIT
// gpubuf's formats as GStreamer's caps, and the reverse.
#pragma once

#include "element.hpp"

#include <gst/video/video.h>

namespace gst {

/// Throws if GStreamer has no name for them.
const gpubuf::PixelFormat &pixels_of(const gpubuf::Format &format);

/// Whether one field is stored after the other.
bool has_sequential_fields(const gpubuf::Format &format);

/// Whether the caps leave it to each buffer to say which field is first.
bool lacks_field_order(const GstCaps *caps);

/// All caps that a format can say in full.
Owned<GstCaps> known_caps();

/// Throws if GStreamer has no name for the pixel format.
Owned<GstCaps> caps_for(const gpubuf::Format &format);

/// Has the layout that GStreamer assumes for a buffer with no GstVideoMeta.
gpubuf::Format format_for(const GstCaps *caps);

/// None for Bayer, which GstVideoMeta cannot describe.
std::optional<GstVideoFormat> video_format_of(const gpubuf::Format &format);

void add_video_meta(GstBuffer *buffer, const gpubuf::Format &format);

/// The format with the offsets and strides of the buffer's GstVideoMeta, if it has one.
gpubuf::Format layout_of(GstBuffer *buffer, gpubuf::Format format);

bool have_same_layout(const gpubuf::Format &a, const gpubuf::Format &b);

/// Copies a picture between two layouts, and weaves sequential fields. Throws if `from` is too
/// short for its own.
void copy_picture(std::span<const std::byte> from, const gpubuf::Format &from_layout,
                  std::span<std::byte> to, const gpubuf::Format &to_layout);

} // namespace gst
