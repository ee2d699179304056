// SPDX-License-Identifier: MIT
// Where the luma lies in the first plane of a format, and taking it out.
#pragma once

#include "options.hpp"

#include <pixel_formats.hpp>

namespace grab {

using gpubuf::impl::fourcc_name;
using Plane = gpubuf::Plane<const uint8_t>;

/// The luma of pixel x is sample `first + x * step` of its row.
struct Luma {
    int width = 0;
    int height = 0;
    int bits = 8;
    int step = 1;
    int first = 0;
    gpubuf::impl::Samples samples{};

    /// As YUV4MPEG2 has it: rows back to back, of bytes or little-endian words.
    [[nodiscard]] size_t row_size() const noexcept { return size_t(width) * (bits > 8 ? 2 : 1); }
    [[nodiscard]] size_t size() const noexcept { return row_size() * size_t(height); }

    /// The luma in that layout. It is the plane itself if that has it, and otherwise a copy in
    /// `room`.
    std::span<const uint8_t> gather(Plane plane, std::vector<uint8_t> &room) const;
};

/// Not in RGB, Bayer or JPEG.
bool has_luma(uint32_t fourcc);

/// For any writer's ring of pictures. It gives only the size if the options need no luma.
Luma luma_in(const gpubuf::Format &format, const Options &options);

/// A format's metadata may be a YUV4MPEG2 header. This is the value of one tag, or "".
std::string_view y4m_tag(const gpubuf::Format &format, char letter);

} // namespace grab
