// SPDX-License-Identifier: MIT
// Pixel formats and plane layouts. Include <gpubuf/gpubuf.hpp>.
#pragma once

#include <gpubuf/cxx/core.hpp>

#include <cstdint>

namespace gpubuf {
inline namespace GPUBUF_CXX_ABI {

using Format = gpubuf_format;
using Fraction = gpubuf_fraction;

namespace detail {

// An object that has been moved from has a format of all zeros.
inline const Format &format_or_none(const Format *format) noexcept {
    static constexpr Format none{};
    return format != nullptr ? *format : none;
}

} // namespace detail

/// V4L2's code for a pixel format: fourcc("GREY"), fourcc("NV12"), fourcc("Y16 ").
constexpr uint32_t fourcc(const char (&code)[5]) noexcept {
    return GPUBUF_FOURCC(code[0], code[1], code[2], code[3]);
}

/// `pitch` is the first plane's bytes per row, or 0 for no padding.
inline Format make_format(uint32_t code, uint32_t width, uint32_t height, uint32_t pitch = 0) {
    return detail::get<Format>(gpubuf_format_init, code, width, height, pitch);
}

/// A format with no planes, for frames of up to `size` bytes that are not images.
inline Format raw_format(uint64_t size) noexcept {
    Format format{};
    format.frame_size = size;
    return format;
}

/// `height` rows of `width` pixels, each of `channels` numbers. Rows are `pitch` bytes apart.
template <class T> struct Plane {
    T *data;
    uint32_t width;
    uint32_t height;
    uint32_t pitch;
    uint16_t channels;
    uint16_t channel_size;
};

/// A frame's data and planes, in host memory or at a device pointer.
class Image {
public:
    Image(const void *data, const gpubuf_frame &frame, size_t plane_count) noexcept
        : data_{static_cast<const uint8_t *>(data)}, plane_count_{plane_count} {
        std::copy_n(frame.planes, plane_count, planes_);
    }

    [[nodiscard]] const uint8_t *data() const noexcept { return data_; }
    [[nodiscard]] size_t plane_count() const noexcept { return plane_count_; }

    template <class T = uint8_t> [[nodiscard]] Plane<const T> plane(size_t index) const {
        if (index >= plane_count_) {
            throw Error{GPUBUF_ERROR_INVALID, "the frame has no plane " + std::to_string(index)};
        }
        const gpubuf_plane &plane = planes_[index];
        return {reinterpret_cast<const T *>(data_ + plane.offset),
                plane.width,
                plane.height,
                plane.pitch,
                plane.channels,
                plane.channel_size};
    }

private:
    const uint8_t *data_;
    size_t plane_count_;
    gpubuf_plane planes_[GPUBUF_MAX_PLANES]{};
};

} // namespace GPUBUF_CXX_ABI
} // namespace gpubuf
