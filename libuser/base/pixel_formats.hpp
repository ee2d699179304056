// SPDX-License-Identifier: MIT
// The V4L2 pixel formats that gpubuf knows, and where each colour's samples are.
#pragma once

#include "samples.hpp"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

namespace gpubuf::impl {

enum class Model { grey, bayer, yuv, rgb };

struct PixelFamily {
    std::string_view fourccs; // five characters apart. Bayer's are BGGR, GBRG, GRBG and RGGB
    Model model;
    Samples samples{};
    std::string_view order = "Y"; // the samples that repeat in each plane; a / ends a plane
    int x_shift = 0;              // there is one U and one V for 1 << x_shift columns
    int y_shift = 0;
};

inline constexpr PixelFamily pixel_families[] = {
    {"GREY", Model::grey},
    {"NV12 NM12", Model::yuv, {}, "Y/UV", 1, 1},
    {"NV21 NM21", Model::yuv, {}, "Y/VU", 1, 1},
    {"YU12 YM12", Model::yuv, {}, "Y/U/V", 1, 1},
    {"YV12 YM21", Model::yuv, {}, "Y/V/U", 1, 1},
    {"NV16 NM16", Model::yuv, {}, "Y/UV", 1},
    {"NV61 NM61", Model::yuv, {}, "Y/VU", 1},
    {"422P YM16", Model::yuv, {}, "Y/U/V", 1},
    {"YM61", Model::yuv, {}, "Y/V/U", 1},
    {"NV24", Model::yuv, {}, "Y/UV"},
    {"NV42", Model::yuv, {}, "Y/VU"},
    {"YM24", Model::yuv, {}, "Y/U/V"},
    {"YM42", Model::yuv, {}, "Y/V/U"},
    {"411P", Model::yuv, {}, "Y/U/V", 2},
    {"YUYV", Model::yuv, {}, "YUYV", 1},
    {"YVYU", Model::yuv, {}, "YVYU", 1},
    {"UYVY", Model::yuv, {}, "UYVY", 1},
    {"VYUY", Model::yuv, {}, "VYUY", 1},
    {"P010", Model::yuv, {Packing::high_word, 10}, "Y/UV", 1, 1},

    {"Y10 ", Model::grey, {Packing::word, 10}},
    {"Y12 ", Model::grey, {Packing::word, 12}},
    {"Y14 ", Model::grey, {Packing::word, 14}},
    {"Y16  Z16 ", Model::grey, {Packing::word, 16}},
    {"Y012", Model::grey, {Packing::high_word, 12}},
    {"Y16\xa0", Model::grey, {Packing::big_word, 16}},
    {"Y10P", Model::grey, {Packing::mipi, 10}},
    {"Y12P", Model::grey, {Packing::mipi, 12}},
    {"Y14P", Model::grey, {Packing::mipi, 14}},
    {"Y10B", Model::grey, {Packing::big_bits, 10}},
    {"ip3y", Model::grey, {Packing::ipu3, 10}},

    {"BA81 GBRG GRBG RGGB", Model::bayer},
    {"BG10 GB10 BA10 RG10", Model::bayer, {Packing::word, 10}},
    {"BG12 GB12 BA12 RG12", Model::bayer, {Packing::word, 12}},
    {"BG14 GB14 GR14 RG14", Model::bayer, {Packing::word, 14}},
    {"BYR2 GB16 GR16 RG16", Model::bayer, {Packing::word, 16}},
    {"pBAA pGAA pgAA pRAA", Model::bayer, {Packing::mipi, 10}},
    {"pBCC pGCC pgCC pRCC", Model::bayer, {Packing::mipi, 12}},
    {"pBEE pGEE pgEE pREE", Model::bayer, {Packing::mipi, 14}},
    {"ip3b ip3g ip3G ip3r", Model::bayer, {Packing::ipu3, 10}},

    {"RGB3", Model::rgb, {}, "RGB"},
    {"BGR3", Model::rgb, {}, "BGR"},
    {"RGB4 BA24 BX24", Model::rgb, {}, "xRGB"},
    {"BGR4 AR24 XR24", Model::rgb, {}, "BGRx"},
    {"RA24 RX24", Model::rgb, {}, "xBGR"},
    {"AB24 XB24", Model::rgb, {}, "RGBx"},
};

/// For pixel x, a colour is sample `first + (x >> x_shift) * step` of row `y >> y_shift`.
struct Component {
    int plane;
    int first;
    int step;
    int x_shift;
    int y_shift;
    int period; // samples in one repeat of its plane's order
};

struct PixelFormat : PixelFamily {
    uint32_t fourcc;
    int variant; // its place in `fourccs`

    /// Y, U and V, or R, G and B. Grey and Bayer formats have only the first.
    [[nodiscard]] Component component(int index) const noexcept {
        const char letter = (model == Model::rgb ? "RGB" : "YUV")[index];
        const size_t at = order.find(letter);
        const size_t start = order.rfind('/', at) + 1;
        const auto plane = order.substr(start, order.find('/', at) - start);
        const bool chroma = model == Model::yuv && index != 0;
        return {.plane = static_cast<int>(std::ranges::count(order.substr(0, at), '/')),
                .first = static_cast<int>(at - start),
                .step = static_cast<int>(std::ssize(plane) / std::ranges::count(plane, letter)),
                .x_shift = chroma ? x_shift : 0,
                .y_shift = chroma ? y_shift : 0,
                .period = static_cast<int>(plane.size())};
    }

    [[nodiscard]] int plane_count() const noexcept {
        return 1 + static_cast<int>(std::ranges::count(order, '/'));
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

/// Calls `visit` with each of them, the cheapest to take a luma from first.
template <class Visit> void for_each_pixel_format(Visit visit) {
    for (const PixelFamily &family : pixel_families) {
        for (size_t at = 0; at < family.fourccs.size(); at += 5) {
            uint32_t fourcc = 0;
            for (size_t i = 0; i < 4; ++i) {
                fourcc |= uint32_t{static_cast<uint8_t>(family.fourccs[at + i])} << 8 * i;
            }
            visit(PixelFormat{family, fourcc, static_cast<int>(at / 5)});
        }
    }
}

inline std::optional<PixelFormat> pixel_format_of(uint32_t fourcc) {
    std::optional<PixelFormat> found;
    for_each_pixel_format([&](const PixelFormat &format) {
        if (format.fourcc == fourcc) {
            found = format;
        }
    });
    return found;
}

inline constexpr uint32_t big_endian_bit = 1U << 31;

/// Its characters, which may be any bytes, with no trailing spaces, and "-BE" if it is big-endian.
inline std::string fourcc_name(uint32_t code) {
    std::string name{char(code), char(code >> 8), char(code >> 16), char(code >> 24 & 0x7f)};
    name.resize(name.find_last_not_of(std::string_view{" \0", 2}) + 1);
    return (code & big_endian_bit) != 0 ? name + "-BE" : name;
}

/// The reverse, for printable ASCII. Trailing spaces may be left out.
inline std::optional<uint32_t> parse_fourcc(std::string_view name) {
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
