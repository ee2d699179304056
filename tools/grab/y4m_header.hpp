// SPDX-License-Identifier: MIT
// The text lines of YUV4MPEG2, as pure functions that are safe on any bytes.
#pragma once

#include "format.hpp"

#include <stdexcept>
#include <string>
#include <string_view>

namespace grab::y4m {

inline constexpr std::string_view stream_magic = "YUV4MPEG2 ";
inline constexpr std::string_view frame_magic = "FRAME";
inline constexpr size_t max_line = 4096;

/// The message names the cause but not the file, and is always printable UTF-8.
class Malformed : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

struct Header {
    Format format;
    size_t chroma_size = 0; // the bytes that follow the luma in each frame
    /// ffmpeg rounds a deep chroma row to whole bytes instead of samples, so at an odd width it
    /// writes only this many.
    size_t short_chroma_size = 0;
    uint32_t fourcc = 0; // for as many of the planes as V4L2 can describe
};

/// Throws Malformed unless a stream can begin with `start`, however short that is.
void check_magic(std::string_view start);

/// Both take a line without its newline, and throw Malformed.
Header parse_header(std::string_view line);
FrameInfo parse_frame_line(std::string_view line);

/// Whether this can be a frame's I tag, less the I, and so can be written out again as it is.
bool is_frame_interlacing(std::string_view text);

/// A header with no newline, and a C tag only if the luma is deep.
std::string header_for_ring(const Format &format);

/// Both end with the newline.
std::string luma_header(const Format &format);
std::string frame_line(const FrameInfo &info);

/// What must follow each frame's luma under luma_header(). Empty at most depths.
std::string neutral_chroma(const Format &format);

} // namespace grab::y4m
