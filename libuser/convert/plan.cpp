// SPDX-License-Identifier: MIT
#include "convert/plan.hpp"

#include "base/error.hpp"
#include "convert/filter.hpp"
#include "format/format.hpp"

#include <array>
#include <cmath>
#include <numeric>
#include <utility>

namespace gpubuf::impl::convert {
namespace {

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

void set_geometry(Job &job, const gpubuf_format &format, uint32_t width, uint32_t height,
                  const gpubuf_converter_options &options) {
    if (options.interpolation != GPUBUF_INTERPOLATION_BILINEAR &&
        options.interpolation != GPUBUF_INTERPOLATION_BICUBIC) {
        fail(GPUBUF_ERROR_INVALID, "there is no interpolation ", options.interpolation);
    }
    job.filter = {.antialias = (options.flags & GPUBUF_CONVERT_NO_ANTIALIAS) == 0,
                  .cubic = options.interpolation == GPUBUF_INTERPOLATION_BICUBIC};
    job.letterbox = (options.flags & GPUBUF_CONVERT_LETTERBOX) != 0;
    job.axes.x.frame_size = static_cast<int>(format.width);
    job.axes.y.frame_size = static_cast<int>(format.height);
    job.axes.x.size = static_cast<int>(width);
    job.axes.y.size = static_cast<int>(height);
    job.rows = {0, job.axes.y.size - 1};
    job.boxes.count = 1;
    const gpubuf_rect crop = crop_of(format, options.crop);
    fit(job.axes, {double(crop.x), double(crop.y), double(crop.width), double(crop.height)},
        job.letterbox);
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

void check_levels(const PixelLayout &pixels, bool has_own_black,
                  const gpubuf_converter_options &options) {
    const std::span gains{options.white_balance};
    if (!std::ranges::all_of(gains, [](float gain) { return gain > 0 && std::isfinite(gain); })) {
        fail(GPUBUF_ERROR_INVALID, "each gain of the white balance must be finite and above 0");
    }
    if (pixels.model == GPUBUF_MODEL_GREY && std::ranges::count(gains, gains[0]) != 3) {
        fail(GPUBUF_ERROR_INVALID, "a grey picture has no white balance; give three equal gains");
    }
    if (const int full_scale = (1 << pixels.samples.bits) - 1;
        !(options.black_level >= 0 && options.black_level < static_cast<float>(full_scale))) {
        fail(GPUBUF_ERROR_INVALID, "the black level must be 0 or more, and below ", full_scale,
             ", which is this format's full scale");
    }
    if (options.black_level != 0 && has_own_black) {
        fail(GPUBUF_ERROR_INVALID, "a black level is for raw samples; YUV and a limited range "
                                   "have their own");
    }
}

void set_colours(Job &job, const PixelLayout &pixels, const gpubuf_video &video,
                 const gpubuf_converter_options &options) {
    const bool yuv = pixels.model == GPUBUF_MODEL_YUV;
    const bool limited = video.range == GPUBUF_RANGE_LIMITED;
    check_levels(pixels, yuv || limited, options);
    const Matrix matrix =
        yuv ? rgb_from_yuv(video.encoding) : Matrix{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
    const double unit = 1 << (pixels.samples.bits - 8);
    const double black = options.black_level;
    for (size_t out = 0; out < 3; ++out) {
        double offset = 0;
        for (size_t in = 0; in < 3; ++in) {
            const bool chroma = yuv && in != 0;
            const double zero = chroma ? 128 * unit : limited ? 16 * unit : black;
            const double span = limited ? (chroma ? 224 : 219) * unit : 256 * unit - 1 - black;
            const double weight = matrix[out][in] / span * options.white_balance[out];
            job.colours[out].weights[in] = static_cast<float>(weight);
            offset -= zero * weight;
        }
        job.colours[out].offset = static_cast<float>(offset);
    }
}

Curve curve_for(float gamma) {
    if (gamma == GPUBUF_GAMMA_SRGB) {
        return {.exponent = 1 / 2.4F, .toe = 0.0031308F, .slope = 12.92F, .lift = 0.055F};
    }
    if (!(gamma > 0 && std::isnormal(gamma))) {
        fail(GPUBUF_ERROR_INVALID, "the gamma must be finite and above 0, or that of sRGB");
    }
    // A steep curve would show the rounding error of black. No sample is between it and this toe.
    return {.exponent = 1 / gamma, .toe = 1e-6F, .slope = 0, .lift = 0};
}

void set_output(Output &out, const gpubuf_converter_options &options) {
    if (options.channels != 1 && options.channels != 3) {
        fail(GPUBUF_ERROR_INVALID, "the output has 1 or 3 channels, not ", options.channels);
    }
    out.channels = static_cast<int>(options.channels);
    const bool bytes = options.dtype == GPUBUF_DTYPE_UINT8;
    for (size_t i = 0; i < 3; ++i) {
        const size_t given = out.channels == 1                           ? 0
                             : (options.flags & GPUBUF_CONVERT_BGR) != 0 ? 2 - i
                                                                         : i;
        const float mean = options.mean[given];
        const float deviation = options.std[given];
        out.fill[i] = options.fill[given];
        out.gain[i] = bytes ? 255 : 1 / deviation;
        out.bias[i] = bytes ? 0.5F : -mean / deviation; // a half, for rounding
        if (bytes && (mean != 0 || deviation != 1)) {
            fail(GPUBUF_ERROR_INVALID, "a uint8 output cannot have a mean or a std");
        }
        if (!std::isfinite(deviation) || !std::isfinite(out.gain[i]) ||
            !std::isfinite(out.bias[i])) {
            fail(GPUBUF_ERROR_INVALID, "each mean and std must be finite, and no std can be 0");
        }
        if (!(out.fill[i] >= 0 && out.fill[i] <= 1)) {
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
    if (pixels.model == GPUBUF_MODEL_BAYER && std::min(format.width, format.height) < 3) {
        fail(GPUBUF_ERROR_INVALID, "a Bayer picture needs at least 3x3 pixels to be converted");
    }
    Job job{};
    set_geometry(job, format, width, height, options);
    set_colours(job, pixels, settled_video(pixels, format.video), options);
    job.curve = curve_for(options.gamma);
    set_output(job.out, options);
    return job;
}

Source source_of(const PixelLayout &pixels, const gpubuf_format &format,
                 std::span<const gpubuf_plane> planes, uint64_t size, int field_order) {
    const auto refuse = [&] {
        fail(GPUBUF_ERROR_INVALID, "the format's planes do not hold a whole ",
             fourcc_text(format.fourcc), " picture of ", format.width, "x", format.height);
    };
    Source source{};
    source.kind = pixels.model == GPUBUF_MODEL_GREY    ? Kind::grey
                  : pixels.model == GPUBUF_MODEL_BAYER ? Kind::bayer
                                                       : Kind::three_channels;
    source.fields = field_order == GPUBUF_FIELDS_SEQUENTIAL_TOP_FIRST      ? Fields::top_then_bottom
                    : field_order == GPUBUF_FIELDS_SEQUENTIAL_BOTTOM_FIRST ? Fields::bottom_then_top
                                                                           : Fields::woven;
    source.size = size;
    source.samples = pixels.samples;
    source.plane_count = pixels.plane_count();
    source.last_chroma = static_cast<int>(format.width - 1);
    if (source.kind == Kind::bayer) {
        const auto red = static_cast<int>(std::string_view{pixels.order}.find('R'));
        source.red_x = red % 2;
        source.red_y = red / 2;
    }
    if (std::ssize(planes) < source.plane_count) {
        refuse();
    }
    for (int i = 0; i < (source.kind == Kind::three_channels ? 3 : 1); ++i) {
        const Component component = pixels.component(i);
        const gpubuf_plane &plane = planes[component.plane];
        const int pixels_per_period = component.period / component.step << component.x_shift;
        const int group_samples = std::lcm(component.period, pixels.samples.group_samples());
        const int group_size =
            group_samples / pixels.samples.group_samples() * pixels.samples.group_bytes();

        // Chroma may be rounded up or down at an odd size.
        const uint64_t most =
            component.plane == 0
                ? pixels.row_size(format.width)
                : uint64_t{(format.width - 1) / pixels_per_period + 1} * group_size;
        const uint64_t row_size = std::min(row_size_of(plane), most);
        const auto columns =
            static_cast<uint32_t>(component.x_shift == 0 ? format.width : row_size / group_size);
        const uint32_t rows =
            std::min(plane.height, ((format.height - 1) >> component.y_shift) + 1);
        if (!fits(plane, size) || (component.x_shift == 0 && row_size < most) ||
            columns < std::max(format.width >> component.x_shift, 1U) ||
            rows < format.height >> component.y_shift) {
            refuse();
        }

        source.channels[i] = {component.plane, component.first, component.step};
        source.chroma_shift = component.x_shift;
        source.last_chroma = std::min(source.last_chroma, static_cast<int>(columns - 1));
        source.planes[component.plane] = {.offset = plane.offset,
                                          .pitch = plane.pitch,
                                          .row_size = static_cast<int>(row_size),
                                          .last_row = static_cast<int>(rows - 1),
                                          .y_shift = component.y_shift,
                                          .group_pixels =
                                              pixels_per_period * group_samples / component.period,
                                          .group_bytes = group_size};
    }
    return source;
}

} // namespace gpubuf::impl::convert
