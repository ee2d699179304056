// SPDX-License-Identifier: MIT
// Pixel formats, tensor formats and plane layouts. Include <gpubuf/gpubuf.hpp>.
#pragma once

#include <gpubuf/cxx/core.hpp>

#include <cstdint>
#include <optional>
#include <span>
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

/// The same for any text, or for a GenICam name. See gpubuf_parse_fourcc.
inline uint32_t parse_fourcc(const std::string &name) {
    return detail::get<uint32_t>(gpubuf_parse_fourcc, name.c_str());
}

using PixelFormat = gpubuf_pixel_format;

inline std::span<const PixelFormat> pixel_formats() noexcept {
    size_t count = 0;
    const PixelFormat *first = gpubuf_pixel_formats(&count);
    return {first, count};
}

/// Both give null if the table has no such format.
inline const PixelFormat *find_pixel_format(uint32_t code) noexcept {
    const auto found = std::ranges::find(pixel_formats(), code, &PixelFormat::fourcc);
    return found != pixel_formats().end() ? &*found : nullptr;
}

/// As in find_pixel_format(&PixelFormat::ros, "mono8").
inline const PixelFormat *find_pixel_format(const char *PixelFormat::*system,
                                            const std::string &name) {
    const auto found = std::ranges::find_if(pixel_formats(), [&](const PixelFormat &one) {
        return (' ' + std::string{one.*system} + ' ').find(' ' + name + ' ') != std::string::npos;
    });
    const bool is_word = !name.empty() && name.find(' ') == std::string::npos;
    return is_word && found != pixel_formats().end() ? &*found : nullptr;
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

#ifdef __CUDACC__
    __host__ __device__
#endif
        T *
        row(size_t y) const noexcept {
        using Byte = std::conditional_t<std::is_const_v<T>, const char, char>;
        return reinterpret_cast<T *>(reinterpret_cast<Byte *>(data) + y * pitch);
    }
};

namespace detail {

// A picture's samples are unsigned. A struct such as uint4 or uchar3 is some number of elements.
template <class T> constexpr bool can_read_as(const gpubuf_plane &plane, int dtype) noexcept {
    if (sizeof(T) == 1 || !std::is_arithmetic_v<T>) {
        return sizeof(T) == 1 || sizeof(T) % plane.channel_size == 0;
    }
    const bool is_signed = dtype >= GPUBUF_DTYPE_INT8 && dtype <= GPUBUF_DTYPE_INT64;
    if (std::is_floating_point_v<T> || dtype >= GPUBUF_DTYPE_FLOAT32) {
        const size_t parts = dtype == GPUBUF_DTYPE_COMPLEX64 ? 2 : 1;
        return std::is_floating_point_v<T> && dtype >= GPUBUF_DTYPE_FLOAT32 &&
               sizeof(T) * parts == plane.channel_size;
    }
    const bool is_whole_pixel = plane.channels == 4 && sizeof(T) == 4U * plane.channel_size;
    return std::is_signed_v<T> == is_signed && (sizeof(T) == plane.channel_size || is_whole_pixel);
}

} // namespace detail

/// A frame's data and planes, in host memory or at a device pointer.
class Image {
public:
    Image(const void *data, const gpubuf_frame &frame, size_t plane_count) noexcept
        : Image{data, frame.planes, plane_count,
                plane_count != 0 ? frame.format->tensor.dtype : 0} {}

    [[nodiscard]] const uint8_t *data() const noexcept { return data_; }
    [[nodiscard]] size_t plane_count() const noexcept { return plane_count_; }

    /// T is the type of the plane's elements, a vector of them, or a byte. For 16-bit floats it may
    /// be uint16_t, and for four channels of 8 bits, uint32_t. Any other throws.
    template <class T = uint8_t> [[nodiscard]] Plane<const T> plane(size_t index) const {
        if (index >= plane_count_) {
            throw Error{GPUBUF_ERROR_INVALID, "the frame has no plane " + std::to_string(index)};
        }
        const gpubuf_plane &plane = planes_[index];
        if (!detail::can_read_as<T>(plane, dtype_)) {
            const std::string type = dtype_ != 0 ? gpubuf_dtype_name(dtype_)
                                                 : "uint" + std::to_string(8 * plane.channel_size);
            throw Error{GPUBUF_ERROR_INVALID, "plane " + std::to_string(index) +
                                                  " has elements of " + type +
                                                  "; ask for that type, or for bytes"};
        }
        return {reinterpret_cast<const T *>(data_ + plane.offset),
                plane.width,
                plane.height,
                plane.pitch,
                plane.channels,
                plane.channel_size};
    }

protected:
    Image(const void *data, const gpubuf_plane *planes, size_t plane_count, int dtype) noexcept
        : data_{static_cast<const uint8_t *>(data)}, plane_count_{plane_count}, dtype_{dtype} {
        std::copy_n(planes, plane_count, planes_);
    }

private:
    const uint8_t *data_;
    size_t plane_count_;
    int dtype_;
    gpubuf_plane planes_[GPUBUF_MAX_PLANES]{};
};

/// The same for a slot that the writer fills.
class WritableImage : public Image {
public:
    WritableImage(void *data, const Format &format) noexcept
        : Image{data, format.planes, format.plane_count, format.tensor.dtype} {}

    template <class T = uint8_t> [[nodiscard]] T *data() const noexcept {
        return reinterpret_cast<T *>(const_cast<uint8_t *>(Image::data()));
    }

    template <class T = uint8_t> [[nodiscard]] Plane<T> plane(size_t index) const {
        const auto [first, width, height, pitch, channels, channel_size] = Image::plane<T>(index);
        return {const_cast<T *>(first), width, height, pitch, channels, channel_size};
    }
};

} // namespace gpubuf
