// SPDX-License-Identifier: MIT
#include "format/format.hpp"

#include "os/error.hpp"

#include <algorithm>
#include <cstring>

namespace gpubuf::impl {
namespace {

constexpr uint32_t max_side = 1 << 16;

// Formats that are laid out alike. Chroma is one interleaved plane or two, at a fraction of the
// size.
struct Family {
    std::string_view fourccs; // five characters apart
    uint16_t channels;
    uint16_t channel_size;
    uint32_t chroma_planes = 0;
    uint32_t x_step = 1;
    uint32_t y_step = 1;
};

constexpr Family families[] = {
    {"GREY BA81 GBRG GRBG RGGB", 1, 1},
    {"Y10  Y12  Y14  Y16  Z16  BG10 GB10 BA10 RG10 BG12 GB12 BA12 RG12 BYR2 GB16 GR16 RG16", 1, 2},
    {"YUYV YVYU UYVY VYUY", 2, 1},
    {"RGB3 BGR3", 3, 1},
    {"RGB4 BGR4 AR24 XR24 RA24 RX24 AB24 XB24 BA24 BX24", 4, 1},
    {"NV12 NV21 NM12 NM21", 1, 1, 1, 2, 2},
    {"NV16 NV61 NM16 NM61", 1, 1, 1, 2, 1},
    {"NV24 NV42", 1, 1, 1, 1, 1},
    {"YU12 YV12 YM12 YM21", 1, 1, 2, 2, 2},
    {"422P YM16 YM61", 1, 1, 2, 2, 1},
    {"YM24 YM42", 1, 1, 2, 1, 1},
};

std::string letters_of(uint32_t fourcc) {
    return {char(fourcc), char(fourcc >> 8), char(fourcc >> 16), char(fourcc >> 24)};
}

const Family *family_of(uint32_t fourcc) {
    for (const Family &family : families) {
        for (size_t at = 0; at < family.fourccs.size(); at += 5) {
            if (family.fourccs.substr(at, 4) == letters_of(fourcc)) {
                return &family;
            }
        }
    }
    return nullptr;
}

uint32_t divide_up(uint32_t value, uint32_t step) {
    return value / step + (value % step != 0 ? 1 : 0);
}

} // namespace

std::optional<gpubuf_format> lay_out(uint32_t fourcc, uint32_t width, uint32_t height,
                                     uint32_t pitch) {
    const Family *family = family_of(fourcc);
    if (family == nullptr) {
        return std::nullopt;
    }
    if (width == 0 || height == 0 || width > max_side || height > max_side) {
        fail(GPUBUF_ERROR_INVALID, "a picture has 1 to ", max_side, " pixels a side, not ", width,
             "x", height);
    }
    const uint32_t row = width * family->channels * family->channel_size;
    pitch = pitch != 0 ? pitch : row;
    if (pitch < row || pitch > INT32_MAX) {
        fail(GPUBUF_ERROR_INVALID, "a pitch of ", pitch, " does not suit rows of ", row, " bytes");
    }

    gpubuf_format format{};
    format.fourcc = fourcc;
    format.width = width;
    format.height = height;
    const auto append = [&format](gpubuf_plane plane) {
        plane.offset = format.frame_size;
        format.frame_size += uint64_t{plane.pitch} * plane.height;
        format.planes[format.plane_count++] = plane;
    };
    append({0, width, height, pitch, family->channels, family->channel_size});
    for (uint32_t i = 0; i < family->chroma_planes; ++i) {
        const uint16_t channels = family->chroma_planes == 1 ? 2 : 1;
        append({0, divide_up(width, family->x_step), divide_up(height, family->y_step),
                divide_up(pitch, family->x_step) * channels, channels, 1});
    }
    return format;
}

bool fits(const gpubuf_plane &plane, uint64_t size) noexcept {
    const uint64_t row = uint64_t{plane.width} * plane.channels * plane.channel_size;
    return row != 0 && row <= plane.pitch && plane.height != 0 && plane.offset <= size &&
           uint64_t{plane.pitch} * (plane.height - 1) + row <= size - plane.offset;
}

bool covers(uint64_t bytes_used, std::span<const gpubuf_plane> planes) noexcept {
    return std::ranges::all_of(planes, [=](const auto &plane) { return fits(plane, bytes_used); });
}

void check_format(const gpubuf_format &format) {
    if (format.frame_size == 0 || format.frame_size > SIZE_MAX) {
        fail(GPUBUF_ERROR_INVALID, "the format's frame_size is ", format.frame_size);
    }
    if (format.plane_count > GPUBUF_MAX_PLANES) {
        fail(GPUBUF_ERROR_INVALID, "a format has at most ", GPUBUF_MAX_PLANES, " planes");
    }
    for (uint32_t i = 0; i < format.plane_count; ++i) {
        if (!fits(format.planes[i], format.frame_size)) {
            fail(GPUBUF_ERROR_INVALID, "plane ", i, " of the format is empty, wider than its pitch",
                 ", or past the frame's ", format.frame_size, " bytes");
        }
    }
    if (std::memchr(format.metadata, '\0', sizeof format.metadata) == nullptr) {
        fail(GPUBUF_ERROR_INVALID, "the format's metadata has no terminating NUL");
    }
}

std::string fourcc_text(uint32_t fourcc) {
    return quote(letters_of(fourcc));
}

} // namespace gpubuf::impl
