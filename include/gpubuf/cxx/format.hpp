// SPDX-License-Identifier: MIT
// Pixel formats, tensor formats and plane layouts. Include <gpubuf/gpubuf.hpp>.
#pragma once

#include <gpubuf/cxx/core.hpp>

#include <cstdint>
#include <optional>
#include <vector>

namespace gpubuf {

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

/// See gpubuf_format_get_text.
inline std::string to_string(const Format &format) {
    char text[GPUBUF_FORMAT_TEXT_SIZE];
    detail::check(gpubuf_format_get_text(&format, text));
    return text;
}

/// See gpubuf_encoding, gpubuf_range and gpubuf_field_order.
enum class Encoding { unknown, bt601, bt709, bt2020, smpte240m };
enum class Range { unknown, limited, full };
enum class FieldOrder {
    unknown,
    progressive,
    top_first,
    bottom_first,
    sequential_top_first,
    sequential_bottom_first,
    alternate,
    top_only,
    bottom_only
};
static_assert(static_cast<int>(FieldOrder::bottom_only) == GPUBUF_FIELDS_BOTTOM_ONLY);

struct Video {
    Encoding encoding = Encoding::unknown;
    Range range = Range::unknown;
    FieldOrder field_order = FieldOrder::unknown;
};

inline Video video_of(const Format &format) {
    const gpubuf_video &video = format.video;
    return {static_cast<Encoding>(video.encoding), static_cast<Range>(video.range),
            static_cast<FieldOrder>(video.field_order)};
}

inline Format with_video(Format format, const Video &video) {
    const gpubuf_video c{static_cast<int32_t>(video.encoding), static_cast<int32_t>(video.range),
                         static_cast<int32_t>(video.field_order)};
    detail::check(gpubuf_format_set_video(&format, &c));
    return format;
}

/// See gpubuf_dtype.
enum class DType {
    uint8 = GPUBUF_DTYPE_UINT8,
    uint16,
    uint32,
    uint64,
    int8,
    int16,
    int32,
    int64,
    float16,
    bfloat16,
    float32,
    float64,
    complex64
};
static_assert(static_cast<int>(DType::complex64) == GPUBUF_DTYPE_COMPLEX64);

struct Tensor {
    std::vector<uint64_t> shape;
    DType dtype;
};

/// See gpubuf_format_init_tensor.
inline Format tensor_format(const std::vector<uint64_t> &shape, DType dtype) {
    return detail::get<Format>(gpubuf_format_init_tensor, static_cast<int>(dtype), shape.size(),
                               shape.data());
}

/// Empty if the format is not a tensor's.
inline std::optional<Tensor> tensor_of(const Format &format) {
    const gpubuf_tensor &tensor = format.tensor;
    if (tensor.dimensions == 0 || tensor.dimensions > GPUBUF_MAX_DIMENSIONS) {
        return std::nullopt;
    }
    return Tensor{{tensor.shape, tensor.shape + tensor.dimensions},
                  static_cast<DType>(tensor.dtype)};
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
        : Image{data, frame.planes, plane_count} {}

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

protected:
    Image(const void *data, const gpubuf_plane *planes, size_t plane_count) noexcept
        : data_{static_cast<const uint8_t *>(data)}, plane_count_{plane_count} {
        std::copy_n(planes, plane_count, planes_);
    }

private:
    const uint8_t *data_;
    size_t plane_count_;
    gpubuf_plane planes_[GPUBUF_MAX_PLANES]{};
};

/// The same for a slot that the writer fills.
class WritableImage : public Image {
public:
    WritableImage(void *data, const Format &format) noexcept
        : Image{data, format.planes, format.plane_count} {}

    template <class T = uint8_t> [[nodiscard]] T *data() const noexcept {
        return reinterpret_cast<T *>(const_cast<uint8_t *>(Image::data()));
    }

    template <class T = uint8_t> [[nodiscard]] Plane<T> plane(size_t index) const {
        const auto [first, width, height, pitch, channels, channel_size] = Image::plane<T>(index);
        return {const_cast<T *>(first), width, height, pitch, channels, channel_size};
    }
};

} // namespace gpubuf
