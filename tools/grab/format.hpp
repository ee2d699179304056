// SPDX-License-Identifier: MIT
// What the grabber knows about a stream of luma frames.
#pragma once

#include <gpubuf/gpubuf.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

namespace grab {

inline constexpr int max_side = 16384;

struct Ratio {
    uint32_t numerator;
    uint32_t denominator;
};

using gpubuf::Range;

struct Format {
    int width = 0;
    int height = 0;
    std::optional<Ratio> rate{};
    std::optional<Ratio> pixel_aspect{};
    std::optional<char> interlace{}; // p, t, b, m or ?, as in YUV4MPEG2
    Range range = Range::unknown;
    gpubuf::Encoding encoding = gpubuf::Encoding::unknown;
    int bits = 8;
    bool fields_apart = false; // the older field's rows all come first, which YUV4MPEG2 cannot say

    [[nodiscard]] size_t sample_size() const noexcept { return bits > 8 ? 2 : 1; }
    [[nodiscard]] size_t row_size() const noexcept {
        return static_cast<size_t>(width) * sample_size();
    }
    [[nodiscard]] size_t luma_size() const noexcept {
        return row_size() * static_cast<size_t>(height);
    }
};

/// Y16 is V4L2's code for any depth that has none of its own.
inline uint32_t grey_fourcc(int bits) noexcept {
    using gpubuf::fourcc;
    return bits == 8    ? fourcc("GREY")
           : bits == 10 ? fourcc("Y10 ")
           : bits == 12 ? fourcc("Y12 ")
           : bits == 14 ? fourcc("Y14 ")
                        : fourcc("Y16 ");
}

struct FrameInfo {
    std::string interlace; // three letters in a stream of mixed interlacing, else empty
};

} // namespace grab
