// SPDX-License-Identifier: MIT
// The text lines of YUV4MPEG2, as pure functions that are safe on any bytes.
#pragma once

#include "common.hpp"

namespace gpubuf::sources::y4m {

inline constexpr std::string_view stream_magic = "YUV4MPEG2 ";
inline constexpr std::string_view frame_magic = "FRAME";
inline constexpr size_t max_line = 4096;
inline constexpr size_t frame_tag_size = 3;

struct Header {
    /// For as many of the planes as V4L2 can describe. Its metadata is the header's tags.
    Format format{};
    size_t luma_size = 0;
    size_t chroma_size = 0; // the bytes that follow the luma in each frame
    /// ffmpeg rounds a deep chroma row to whole bytes instead of samples, so at an odd width it
    /// writes only this many.
    size_t short_chroma_size = 0;
    int widened_bits = 0; // the stream's depth, if the frames have it widened to Y16
};

/// The start of some bytes of a stream, quoted, in ASCII.
std::string excerpt(std::string_view text);

/// Throws unless a stream can begin with `start`, however short that is.
void check_magic(std::string_view start);

/// Both take a line without its newline. The second gives the letters of a frame's I tag, if it has
/// a sound one.
Header parse_header(std::string_view line, bool luma_only, int encoding = GPUBUF_ENCODING_UNKNOWN);
std::string_view parse_frame_line(std::string_view line);

} // namespace gpubuf::sources::y4m
