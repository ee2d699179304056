// SPDX-License-Identifier: MIT
// What the grabber knows about a stream of 8-bit luma frames.
#pragma once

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

enum class Range { unknown, limited, full };

struct Format {
    int width = 0;
    int height = 0;
    std::optional<Ratio> rate{};
    std::optional<Ratio> pixel_aspect{};
    std::optional<char> interlace{}; // p, t, b, m or ?, as in YUV4MPEG2
    Range range = Range::unknown;

    [[nodiscard]] size_t luma_size() const noexcept {
        return static_cast<size_t>(width) * static_cast<size_t>(height);
    }
};

struct FrameInfo {
    std::string interlace; // three letters in a stream of mixed interlacing, else empty
};

} // namespace grab
