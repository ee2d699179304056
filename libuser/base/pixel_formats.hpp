// SPDX-License-Identifier: MIT
// Where each colour's samples are in a pixel format, worked out from the public table.
#pragma once

#include "samples.hpp"

#include <gpubuf/cxx/format.hpp>

namespace gpubuf::impl {

static_assert(static_cast<int>(Packing::gige) == GPUBUF_PACKING_GIGE);

/// For pixel x, a colour is sample `first + (x >> x_shift) * step` of row `y >> y_shift`.
struct Component {
    int plane;
    int first;
    int step;
    int x_shift;
    int y_shift;
    int period; // samples in one repeat of its plane's order
};

struct PixelLayout : gpubuf_pixel_format {
    Samples samples{static_cast<Packing>(packing), bits};
    std::string_view letters = model == GPUBUF_MODEL_BAYER ? "Y" : order;

    /// Y, U and V, or R, G and B. Grey and Bayer formats have only the first.
    [[nodiscard]] Component component(int index) const noexcept {
        const char letter = (model == GPUBUF_MODEL_RGB ? "RGB" : "YUV")[index];
        const size_t at = letters.find(letter);
        const size_t start = letters.rfind('/', at) + 1;
        const auto plane = letters.substr(start, letters.find('/', at) - start);
        const bool chroma = model == GPUBUF_MODEL_YUV && index != 0;
        return {.plane = static_cast<int>(std::ranges::count(letters.substr(0, at), '/')),
                .first = static_cast<int>(at - start),
                .step = static_cast<int>(std::ssize(plane) / std::ranges::count(plane, letter)),
                .x_shift = chroma ? x_shift : 0,
                .y_shift = chroma ? y_shift : 0,
                .period = static_cast<int>(plane.size())};
    }

    [[nodiscard]] int plane_count() const noexcept {
        return 1 + static_cast<int>(std::ranges::count(letters, '/'));
    }

    /// No array type describes its samples, so its plane is whole rows of bytes.
    [[nodiscard]] bool is_opaque() const noexcept {
        return samples.group_samples() != 1 || samples.packing == Packing::big_word;
    }

    /// The bytes in a row of the first plane.
    [[nodiscard]] uint64_t row_size(uint64_t width) const noexcept {
        const uint64_t count = width * component(0).step;
        return samples.packing == Packing::big_bits
                   ? (count * samples.bits + 7) / 8
                   : (count + samples.group_samples() - 1) / samples.group_samples() *
                         samples.group_bytes();
    }
};

inline std::optional<PixelLayout> pixel_layout_of(uint32_t fourcc) {
    const gpubuf_pixel_format *found = find_pixel_format(fourcc);
    return found != nullptr ? std::optional{PixelLayout{*found}} : std::nullopt;
}

inline uint64_t row_size_of(const gpubuf_plane &plane) noexcept {
    return uint64_t{plane.width} * plane.channels * plane.channel_size;
}

/// Whether all of a plane lies in the first `size` bytes.
inline bool fits(const gpubuf_plane &plane, uint64_t size) noexcept {
    const uint64_t row = row_size_of(plane);
    return row != 0 && row <= plane.pitch && plane.height != 0 && plane.offset <= size &&
           uint64_t{plane.pitch} * (plane.height - 1) + row <= size - plane.offset;
}

inline constexpr const char *see_compressed_sources =
    "decode it into gpubufsink, as \"Compressed sources\" in docs/gstreamer.md shows";

inline constexpr uint32_t big_endian_bit = 1U << 31;

/// Its characters, which may be any bytes, with no trailing spaces, and "-BE" if it is big-endian.
inline std::string fourcc_name(uint32_t code) {
    std::string name{char(code), char(code >> 8), char(code >> 16), char(code >> 24 & 0x7f)};
    name.resize(name.find_last_not_of(std::string_view{" \0", 2}) + 1);
    return (code & big_endian_bit) != 0 ? name + "-BE" : name;
}

/// The reverse, for printable ASCII. Trailing spaces may be left out.
constexpr std::optional<uint32_t> pack_fourcc(std::string_view name) {
    const bool big = name.size() > 4 && name.ends_with("-BE");
    name.remove_suffix(big ? 3 : 0);
    if (name.empty() || name.size() > 4 ||
        !std::ranges::all_of(name, [](char letter) { return letter >= ' ' && letter <= '~'; })) {
        return std::nullopt;
    }
    uint32_t code = big ? big_endian_bit : 0;
    for (size_t i = 0; i < 4; ++i) {
        code |= static_cast<uint32_t>(i < name.size() ? name[i] : ' ') << 8 * i;
    }
    return code;
}

} // namespace gpubuf::impl
