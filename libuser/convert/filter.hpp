// SPDX-License-Identifier: MIT
// Which of the frame's pixels make an output pixel, and their weights. Both processors run this.
#pragma once

#include "convert/job.hpp"

namespace gpubuf::impl::convert {

inline constexpr int64_t one_pixel = int64_t{1} << 32;

/// A box with a larger number, of either sign, is treated as an empty one.
inline constexpr double farthest_edge = 1 << 18;

/// A part of the frame, in pixels.
struct Box {
    double x;
    double y;
    double width;
    double height;
};

GPUBUF_ANYWHERE void fit(Axis &axis, double from, double length, double picture_size) {
    const auto first = static_cast<int>(__builtin_floor(from));
    const auto size = static_cast<int>(picture_size);
    const int before = (axis.size - size) / 2;
    axis.step = static_cast<int64_t>(length / size * one_pixel + 0.5);
    axis.start = static_cast<int64_t>(from * one_pixel) + (axis.step - one_pixel) / 2;
    axis.crop = {first, greater(first, static_cast<int>(__builtin_ceil(from + length)) - 1)};
    axis.picture = {before, before + size - 1};
}

/// Makes the output show `box`, given the axes' sizes. A box that is empty or not finite leaves no
/// picture.
GPUBUF_ANYWHERE void fit(Axes &axes, const Box &box, bool letterbox) {
    const auto is_near = [](double number) __attribute__((always_inline)) {
        return __builtin_fabs(number) <= farthest_edge;
    };
    if (!(box.width > 0 && box.height > 0 && is_near(box.x) && is_near(box.y) &&
          is_near(box.width) && is_near(box.height))) {
        axes.x.picture = axes.y.picture = {0, -1};
        return;
    }
    const auto side = [&](double own, double kept) __attribute__((always_inline)) {
        return letterbox ? clamped(kept + 0.5, 1.0, own) : own;
    };
    fit(axes.x, box.x, box.width, side(axes.x.size, box.width * axes.y.size / box.height));
    fit(axes.y, box.y, box.height, side(axes.y.size, box.height * axes.x.size / box.width));
}

GPUBUF_ANYWHERE int64_t centre_of(const Axis &axis, int output) {
    return axis.start + (output - axis.picture.first) * axis.step;
}

/// An antialiasing filter is as much wider as the output's pixels are larger than the frame's.
GPUBUF_ANYWHERE int64_t filter_unit(Filter filter, const Axis &axis) {
    return filter.antialias ? greater(axis.step, one_pixel) : one_pixel;
}

/// The pixels under the filter, whether the frame has them or not.
GPUBUF_ANYWHERE Span reach_of(Filter filter, const Axis &axis, int output) {
    const int64_t radius = filter_unit(filter, axis) << (filter.cubic ? 1 : 0);
    const int64_t centre = centre_of(axis, output);
    return {static_cast<int>((centre - radius) >> 32) + 1,
            static_cast<int>((centre + radius - 1) >> 32)};
}

/// The frame's columns or rows that these output pixels are made of.
GPUBUF_ANYWHERE Span span_of(Filter filter, const Axis &axis, Span outputs) {
    outputs = outputs.within(axis.picture);
    if (outputs.size() <= 0) {
        return {0, -1};
    }
    return Span{reach_of(filter, axis, outputs.first).first,
                reach_of(filter, axis, outputs.last).last}
        .within(axis.crop)
        .within({0, axis.frame_size - 1});
}

/// One output pixel's filter in one direction.
///
/// With antialiasing it is Pillow's, which at the crop's edge drops the taps beyond it. Without, it
/// is OpenCV's, which repeats the edge, and whose cubic is sharper. For a linear filter those two
/// rules give the same weights.
struct Taps {
    Span span;     // the pixels that are read
    float scale;   // for their weighted sum
    float outside; // the share of the pixels outside the frame, which have the fill colour

    Taps() = default; // leaves it unset, as shared memory must be

    GPUBUF_ANYWHERE Taps(Filter filter, const Axis &axis, int output)
        : span{0, -1}, scale{0}, outside{1}, cropped_{0, -1},
          first_distance_{0}, pace_{0}, before_{0}, after_{0} {
        if (!axis.picture.has(output)) {
            return;
        }
        const Span reach = reach_of(filter, axis, output);
        cropped_ = reach.within(axis.crop);
        span = cropped_.within({0, axis.frame_size - 1});
        pace_ = 0x1p32F / static_cast<float>(filter_unit(filter, axis));
        first_distance_ = static_cast<float>(cropped_.first * one_pixel - centre_of(axis, output)) *
                          0x1p-32F * pace_;
        float total = 0;
        float beyond_frame = 0;
        const Span counted = filter.cubic && !filter.antialias ? reach : cropped_;
        GPUBUF_ROLLED
        for (int i = counted.first; i <= counted.last; ++i) {
            const float share = filter.cubic ? cubic(filter, i) : linear(i);
            total += share;
            before_ += i < cropped_.first ? share : 0;
            after_ += i > cropped_.last ? share : 0;
            beyond_frame += span.has(clamped(i, cropped_.first, cropped_.last)) ? 0 : share;
        }
        scale = 1 / total;
        outside = span.size() > 0 ? beyond_frame * scale : 1;
    }

    [[nodiscard]] GPUBUF_ANYWHERE float weight(Filter filter, int i) const {
        float one[1];
        weights_from(filter, i, one);
        return one[0];
    }

    template <int count>
    GPUBUF_ANYWHERE void weights_from(Filter filter, int first, float (&weights)[count]) const {
        if (filter.cubic) {
            GPUBUF_UNROLLED
            for (int i = 0; i < count; ++i) {
                weights[i] = cubic(filter, first + i) +
                             (first + i == cropped_.first ? before_ : 0) +
                             (first + i == cropped_.last ? after_ : 0);
            }
        } else {
            GPUBUF_UNROLLED
            for (int i = 0; i < count; ++i) {
                weights[i] = linear(first + i);
            }
        }
    }

private:
    [[nodiscard]] GPUBUF_ANYWHERE float distance(int i) const {
        return __builtin_fabsf(
            __builtin_fmaf(static_cast<float>(i - cropped_.first), pace_, first_distance_));
    }

    [[nodiscard]] GPUBUF_ANYWHERE float linear(int i) const { return 1 - distance(i); }

    // Keys's cubic convolution.
    [[nodiscard]] GPUBUF_ANYWHERE float cubic(Filter filter, int i) const {
        const float a = filter.antialias ? -0.5F : -0.75F;
        const float t = distance(i);
        return (t - 1) * (t < 1 ? ((a + 2) * t - 1) * t - 1 : a * (t - 2) * (t - 2));
    }

    Span cropped_;
    float first_distance_; // from the centre, in units of the filter
    float pace_;
    float before_; // the weights that the crop's edges take over
    float after_;
};

} // namespace gpubuf::impl::convert
