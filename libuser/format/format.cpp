// SPDX-License-Identifier: MIT
#include "format/format.hpp"

#include "base/error.hpp"

#include <algorithm>
#include <cstring>

namespace gpubuf::impl {
namespace {

uint32_t divide_up(uint32_t value, int shift) {
    return (value + (1U << shift) - 1) >> shift;
}

} // namespace

void check_sides(uint32_t width, uint32_t height, const char *what) {
    constexpr uint32_t max_side = 1 << 16;
    if (width == 0 || height == 0 || width > max_side || height > max_side) {
        fail(GPUBUF_ERROR_INVALID, what, " has 1 to ", max_side, " pixels a side, not ", width, "x",
             height);
    }
}

std::optional<gpubuf_format> lay_out(uint32_t fourcc, uint32_t width, uint32_t height,
                                     uint32_t pitch) {
    const auto pixels = pixel_layout_of(fourcc);
    if (!pixels) {
        return std::nullopt;
    }
    check_sides(width, height, "a picture");
    const auto row = static_cast<uint32_t>(pixels->row_size(width));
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
    const auto size = static_cast<uint16_t>(pixels->samples.group_bytes());
    append(pixels->is_opaque()
               ? gpubuf_plane{0, pitch, height, pitch, 1, 1}
               : gpubuf_plane{0, width, height, pitch,
                              static_cast<uint16_t>(pixels->component(0).step), size});
    for (int plane = 1; plane < pixels->plane_count(); ++plane) {
        const auto channels = static_cast<uint16_t>(pixels->component(1).step);
        const uint32_t chroma_width = divide_up(width, pixels->x_shift);
        append({0, chroma_width, divide_up(height, pixels->y_shift),
                std::max(divide_up(pitch, pixels->x_shift), chroma_width * size) * channels,
                channels, size});
    }
    return format;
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
    check_video(format.video, format.tensor);
    if (const auto &[dtype, dimensions, shape] = format.tensor; dtype != 0 || dimensions != 0) {
        if (dimensions > GPUBUF_MAX_DIMENSIONS || format.plane_count != 1 ||
            std::memcmp(format.planes, lay_out_tensor(dtype, {shape, dimensions}).planes,
                        sizeof format.planes[0]) != 0) {
            fail(GPUBUF_ERROR_INVALID, "the format's tensor does not match its planes");
        }
    }
}

void check_video(const gpubuf_video &video, const gpubuf_tensor &tensor) {
    const auto [encoding, range, field_order] = video;
    if (uint32_t(encoding) > GPUBUF_ENCODING_SMPTE240M || uint32_t(range) > GPUBUF_RANGE_FULL ||
        uint32_t(field_order) > GPUBUF_FIELDS_BOTTOM_ONLY) {
        fail(GPUBUF_ERROR_INVALID, "one of encoding ", encoding, ", range ", range,
             " and field order ", field_order, " does not exist");
    }
    if (tensor.dimensions != 0 && (encoding | range | field_order) != 0) {
        fail(GPUBUF_ERROR_INVALID, "a tensor has no encoding, range or field order");
    }
}

std::string format_text(const gpubuf_format &format) {
    const std::string name = printable(fourcc_name(format.fourcc));
    return format.tensor.dimensions != 0 ? tensor_text(format.tensor)
           : format.fourcc != 0          ? concat(format.width, "x", format.height, " ", name)
                                         : concat(format.frame_size, " bytes");
}

std::string fourcc_text(uint32_t fourcc) {
    return quote(fourcc_name(fourcc));
}

} // namespace gpubuf::impl
