// SPDX-License-Identifier: MIT
#include "convert/plan.hpp"

#include "base/error.hpp"
#include "format/format.hpp"

#include <array>
#include <cmath>
#include <utility>

namespace gpubuf::impl::convert {
namespace {

// An output pixel's centre maps to the frame as in OpenCV's resize().
Axis make_axis(uint32_t frame_size, uint32_t crop_first, uint32_t crop_size, uint32_t picture_size,
               uint32_t size) {
    const int64_t step = ((int64_t{crop_size} << 32) + picture_size / 2) / picture_size;
    return {.start = (step - (int64_t{1} << 32)) / 2,
            .step = step,
            .crop_first = static_cast<int>(crop_first),
            .crop_size = static_cast<int>(crop_size),
            .frame_size = static_cast<int>(frame_size),
            .picture_first = static_cast<int>((size - picture_size) / 2),
            .picture_size = static_cast<int>(picture_size),
            .size = static_cast<int>(size)};
}

gpubuf_rect crop_of(const gpubuf_format &format, gpubuf_rect crop) {
    if ((crop.x | crop.y | crop.width | crop.height) == 0) {
        return {0, 0, format.width, format.height};
    }
    if (crop.width == 0 || crop.height == 0 || uint64_t{crop.x} + crop.width > format.width ||
        uint64_t{crop.y} + crop.height > format.height) {
        fail(GPUBUF_ERROR_INVALID, "the crop of ", crop.width, "x", crop.height, " at (", crop.x,
             ", ", crop.y, ") is empty, or not inside the frame's ", format.width, "x",
             format.height);
    }
    return crop;
}

void set_axes(Job &job, const gpubuf_format &format, uint32_t width, uint32_t height,
              const gpubuf_converter_options &options) {
    const gpubuf_rect crop = crop_of(format, options.crop);
    const auto fitted = [&](uint32_t side, uint64_t crop_side, uint64_t other_side,
                            uint64_t other_crop_side) {
        const uint64_t kept =
            (2 * crop_side * other_side + other_crop_side) / (2 * other_crop_side);
        return (options.flags & GPUBUF_CONVERT_LETTERBOX) != 0
                   ? static_cast<uint32_t>(std::clamp<uint64_t>(kept, 1, side))
                   : side;
    };
    job.x = make_axis(format.width, crop.x, crop.width,
                      fitted(width, crop.width, height, crop.height), width);
    job.y = make_axis(format.height, crop.y, crop.height,
                      fitted(height, crop.height, width, crop.width), height);
}

using Matrix = std::array<std::array<double, 3>, 3>;

// From Y in 0 to 1, and U and V in -0.5 to 0.5.
Matrix rgb_from_yuv(int encoding) {
    // The shares of red and blue in the luma, in the order of gpubuf_encoding from BT.601 on.
    constexpr std::array<std::pair<double, double>, 4> shares{
        {{0.299, 0.114}, {0.2126, 0.0722}, {0.2627, 0.0593}, {0.2122, 0.0865}}};
    const auto [red, blue] = shares.at(encoding - GPUBUF_ENCODING_BT601);
    const double green = 1 - red - blue;
    return {{{1, 0, 2 * (1 - red)},
             {1, -2 * (1 - blue) * blue / green, -2 * (1 - red) * red / green},
             {1, 2 * (1 - blue), 0}}};
}

void set_matrix(Job &job, const PixelLayout &pixels, const gpubuf_video &video, bool bgr) {
    const bool yuv = pixels.model == GPUBUF_MODEL_YUV;
    const bool limited = video.range == GPUBUF_RANGE_LIMITED;
    const Matrix matrix =
        yuv ? rgb_from_yuv(video.encoding) : Matrix{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
    const double unit = 1 << (pixels.samples.bits - 8);
    for (size_t out = 0; out < 3; ++out) {
        Colour &colour = job.colours[bgr ? 2 - out : out];
        double offset = 0;
        for (size_t in = 0; in < 3; ++in) {
            const bool chroma = yuv && in != 0;
            const double zero = chroma ? 128 * unit : limited ? 16 * unit : 0;
            const double span = limited ? (chroma ? 224 : 219) * unit : 256 * unit - 1;
            colour.weights[in] = static_cast<float>(matrix[out][in] / span);
            offset -= zero * matrix[out][in] / span;
        }
        colour.offset = static_cast<float>(offset);
    }
}

void set_normalisation(Job &job, const gpubuf_converter_options &options) {
    const bool bytes = options.dtype == GPUBUF_DTYPE_UINT8;
    for (size_t i = 0; i < 3; ++i) {
        Colour &colour = job.colours[i];
        colour.fill = options.fill[i];
        colour.gain = bytes ? 255 : 1 / options.std[i];
        colour.bias = bytes ? 0.5F : -options.mean[i] / options.std[i];
        if (bytes && (options.mean[i] != 0 || options.std[i] != 1)) {
            fail(GPUBUF_ERROR_INVALID, "a uint8 output cannot have a mean or a std");
        }
        if (!std::isfinite(options.std[i]) || !std::isfinite(colour.gain) ||
            !std::isfinite(colour.bias)) {
            fail(GPUBUF_ERROR_INVALID, "each mean and std must be finite, and no std can be 0");
        }
        if (!(colour.fill >= 0 && colour.fill <= 1)) {
            fail(GPUBUF_ERROR_INVALID, "the fill colour must be from 0 to 1");
        }
    }
}

} // namespace

gpubuf_video settled_video(const PixelLayout &pixels, gpubuf_video video) noexcept {
    const bool yuv = pixels.model == GPUBUF_MODEL_YUV;
    if (video.encoding == GPUBUF_ENCODING_UNKNOWN || !yuv) {
        video.encoding = GPUBUF_ENCODING_BT601;
    }
    if (video.range == GPUBUF_RANGE_UNKNOWN) {
        video.range = yuv ? GPUBUF_RANGE_LIMITED : GPUBUF_RANGE_FULL;
    }
    return video;
}

Job plan(const PixelLayout &pixels, const gpubuf_format &format, uint32_t width, uint32_t height,
         const gpubuf_converter_options &options) {
    check_sides(format.width, format.height, "a picture");
    check_sides(width, height, "the output");
    Job job{};
    job.kind = pixels.model == GPUBUF_MODEL_GREY    ? Kind::grey
               : pixels.model == GPUBUF_MODEL_BAYER ? Kind::bayer
                                                    : Kind::three_channels;
    if (job.kind == Kind::bayer && std::min(format.width, format.height) < 3) {
        fail(GPUBUF_ERROR_INVALID, "a Bayer picture needs at least 3x3 pixels to be converted");
    }
    job.samples = pixels.samples;
    if (job.kind == Kind::bayer) {
        const auto red = static_cast<int>(std::string_view{pixels.order}.find('R'));
        job.red_x = red % 2;
        job.red_y = red / 2;
    }
    set_axes(job, format, width, height, options);
    set_matrix(job, pixels, settled_video(pixels, format.video),
               (options.flags & GPUBUF_CONVERT_BGR) != 0);
    set_normalisation(job, options);
    return job;
}

void set_planes(Job &job, const PixelLayout &pixels, const gpubuf_format &format,
                const gpubuf_plane *planes, const void *data) {
    const auto refuse = [&] {
        fail(GPUBUF_ERROR_INVALID, "the format's planes do not hold a whole ",
             fourcc_text(format.fourcc), " picture of ", format.width, "x", format.height);
    };
    if (std::cmp_less(format.plane_count, pixels.plane_count())) {
        refuse();
    }
    job.frame = static_cast<const uint8_t *>(data);
    job.frame_size = format.frame_size;
    const Samples samples = pixels.samples;
    unsigned loaded = 0;
    for (int i = 0; i < (job.kind == Kind::three_channels ? 3 : 1); ++i) {
        const Component component = pixels.component(i);
        const gpubuf_plane &plane = planes[component.plane];
        const int pixels_per_period = component.period / component.step << component.x_shift;
        const int period_size = component.period * samples.group_bytes();

        // Chroma may be rounded up or down at an odd size.
        const uint64_t most =
            component.plane == 0
                ? pixels.row_size(format.width)
                : uint64_t{(format.width - 1) / pixels_per_period + 1} * period_size;
        const uint64_t row_size =
            std::min(uint64_t{plane.width} * plane.channels * plane.channel_size, most);
        const auto columns =
            static_cast<uint32_t>(component.x_shift == 0 ? format.width : row_size / period_size);
        const uint32_t rows =
            std::min(plane.height, ((format.height - 1) >> component.y_shift) + 1);
        if (!fits(plane, format.frame_size) || (component.x_shift == 0 && row_size < most) ||
            columns < std::max(format.width >> component.x_shift, 1U) ||
            rows < format.height >> component.y_shift) {
            refuse();
        }

        job.channels[i] = {
            .first = component.first,
            .step = component.step,
            .x_shift = component.x_shift,
            .y_shift = component.y_shift,
            .last_x = static_cast<int>(columns - 1),
            .last_y = static_cast<int>(rows - 1),
            .plane = data != nullptr ? static_cast<const uint8_t *>(data) + plane.offset : nullptr,
            .pitch = plane.pitch,
            .row_size = static_cast<int>(row_size),
            .group_pixels = pixels_per_period * samples.group_samples(),
            .group_bytes = period_size,
            .shared_offset = 0,
            .shared_pitch = 0,
            .loads_plane = (loaded & 1U << component.plane) == 0};
        loaded |= 1U << component.plane;
    }
}

} // namespace gpubuf::impl::convert
