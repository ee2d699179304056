// SPDX-License-Identifier: MIT
// One pixel of the output. The CPU and the GPU both run this, with no fused multiply-add, so their
// results are the same to the bit.
#pragma once

#include "convert/job.hpp"

// A loop over channels is unrolled so that its arrays stay in registers. The other loops are not,
// to keep the PTX small.
#ifdef __CUDA_ARCH__
#define GPUBUF_UNROLLED _Pragma("unroll")
#define GPUBUF_ROLLED_ON_GPU _Pragma("unroll 1")
#else
#define GPUBUF_UNROLLED _Pragma("GCC unroll 3")
#define GPUBUF_ROLLED_ON_GPU
#endif

namespace gpubuf::impl::convert {

template <class T> GPUBUF_ANYWHERE T lesser(T a, T b) {
    return b < a ? b : a;
}

template <class T> GPUBUF_ANYWHERE T clamped(T value, T low, T high) {
    return value < low ? low : lesser(value, high);
}

/// A channel's plane, or a copy of part of it. Row y starts at bytes[origin + y * pitch].
struct Rows {
    const uint8_t *bytes;
    ptrdiff_t origin;
    ptrdiff_t pitch;
};

struct Triple {
    float values[3];
};

/// The frame's pixels that an output pixel lies between. They are the same if it needs only one.
struct Taps {
    int first;
    int last;
    float weight; // of the last
};

GPUBUF_ANYWHERE Taps taps_of(const Axis &axis, int output) {
    const auto position = clamped<int64_t>(axis.start + (output - axis.picture_first) * axis.step,
                                           0, int64_t{axis.crop_size - 1} << 32);
    const int first = axis.crop_first + static_cast<int>(position >> 32);
    const uint32_t fraction = static_cast<uint32_t>(position) >> 8; // as much as a float holds
    return {first, first + (fraction != 0 ? 1 : 0), static_cast<float>(fraction) * 0x1p-24F};
}

GPUBUF_ANYWHERE bool in_picture(const Axis &axis, int output) {
    return output >= axis.picture_first && output < axis.picture_first + axis.picture_size;
}

/// A Bayer pixel on the frame's edge takes the colour of its inner neighbour, as in OpenCV.
GPUBUF_ANYWHERE int inner(const Axis &axis, int position) {
    return clamped(position, 1, axis.frame_size - 2);
}

GPUBUF_ANYWHERE float sample(const Job &job, const Channel &channel, const Rows &rows, int x,
                             int y) {
    const int column = lesser(x >> channel.x_shift, channel.last_x);
    const int row = lesser(y >> channel.y_shift, channel.last_y);
    return static_cast<float>(job.samples.read(rows.bytes, rows.origin + row * rows.pitch,
                                               channel.first + column * channel.step));
}

/// Each missing colour is the mean of the neighbours that have it.
GPUBUF_ANYWHERE Triple demosaic(const Job &job, const Rows &rows, int x, int y) {
    x = inner(job.x, x);
    y = inner(job.y, y);
    const auto at = [&](int row, int column) __attribute__((always_inline)) {
        return job.samples.read(rows.bytes, rows.origin + row * rows.pitch, column);
    };
    unsigned own = 0;
    unsigned beside = 0;
    unsigned vertical = 0;
    unsigned diagonal = 0;
    GPUBUF_ROLLED_ON_GPU
    for (int row = y - 1; row <= y + 1; ++row) {
        const unsigned middle = at(row, x);
        const unsigned sides = at(row, x - 1) + at(row, x + 1);
        own += row == y ? middle : 0;
        beside += row == y ? sides : 0;
        vertical += row == y ? 0 : middle;
        diagonal += row == y ? 0 : sides;
    }

    // In quarters. One of red and blue is in this row, and the other in the rows beside it.
    const bool red_row = (y & 1) == job.red_y;
    const bool is_green = red_row != ((x & 1) == job.red_x);
    const unsigned green = is_green ? 4 * own : beside + vertical;
    const unsigned of_this_row = is_green ? 2 * beside : 4 * own;
    const unsigned of_other_rows = is_green ? 2 * vertical : diagonal;
    return {{0.25F * static_cast<float>(red_row ? of_this_row : of_other_rows),
             0.25F * static_cast<float>(green),
             0.25F * static_cast<float>(red_row ? of_other_rows : of_this_row)}};
}

GPUBUF_ANYWHERE Triple samples_at(const Job &job, const Rows (&rows)[3], int x, int y) {
    if (job.kind == Kind::bayer) {
        return demosaic(job, rows[0], x, y);
    }
    const float first = sample(job, job.channels[0], rows[0], x, y);
    if (job.kind == Kind::grey) {
        return {{first, first, first}};
    }
    return {{first, sample(job, job.channels[1], rows[1], x, y),
             sample(job, job.channels[2], rows[2], x, y)}};
}

/// Rounds to the nearest, and a tie to even. `value` is not a NaN.
GPUBUF_ANYWHERE uint16_t to_float16(float value) {
    const auto bits = __builtin_bit_cast(uint32_t, value);
    const uint32_t size = bits & 0x7fffffff;
    constexpr uint32_t smallest_normal = 0x38800000; // 2^-14
    constexpr uint32_t exponent_change = (127 - 15) << 23;
    constexpr uint32_t infinity = 0x7c00;
    // From 0.5 to 1, a float's last bit is worth the same as a subnormal float16's.
    const uint32_t half =
        size < smallest_normal
            ? __builtin_bit_cast(uint32_t, __builtin_bit_cast(float, size) + 0.5F) & 0xffff
            : lesser((size - exponent_change + 0xfff + (size >> 13 & 1)) >> 13, infinity);
    return static_cast<uint16_t>(bits >> 16 & 0x8000) | static_cast<uint16_t>(half);
}

GPUBUF_ANYWHERE void store(const Job &job, uint8_t *element, float value) {
    if (job.element_size == 1) {
        *element = static_cast<uint8_t>(value); // the bias has a half, for rounding
    } else if (job.element_size == 2) {
        *reinterpret_cast<uint16_t *>(element) = to_float16(value);
    } else {
        *reinterpret_cast<float *>(element) = value;
    }
}

/// Each of the frame's pixels gets its colour before they are blended.
GPUBUF_ANYWHERE Triple blend(const Job &job, const Rows (&rows)[3], Taps across, Taps down) {
    Triple sum{};
    GPUBUF_ROLLED_ON_GPU
    for (int y = down.first; y <= down.last; ++y) {
        GPUBUF_ROLLED_ON_GPU
        for (int x = across.first; x <= across.last; ++x) {
            const float weight = (x == across.first ? 1 - across.weight : across.weight) *
                                 (y == down.first ? 1 - down.weight : down.weight);
            const Triple in = samples_at(job, rows, x, y);
            GPUBUF_UNROLLED
            for (int i = 0; i < 3; ++i) {
                const Colour &colour = job.colours[i];
                const float value = colour.weights[0] * in.values[0] +
                                    colour.weights[1] * in.values[1] +
                                    colour.weights[2] * in.values[2] + colour.offset;
                sum.values[i] += weight * clamped(value, 0.0F, 1.0F);
            }
        }
    }
    return sum;
}

/// The frame's bytes that are this frame's. The rest of the slot has an older one.
GPUBUF_ANYWHERE uint64_t arrived_in(const Job &job) {
    const uint32_t cancel =
        job.cancel != nullptr ? *static_cast<const volatile uint32_t *>(job.cancel) : 0;
    return cancel != 0 ? cancel & 0x7fffffff : job.arrived;
}

GPUBUF_ANYWHERE bool has_arrived(const Job &job, int y, uint64_t arrived) {
    const int last = taps_of(job.y, y).last;
    const int row = job.kind == Kind::bayer ? inner(job.y, last) + 1 : last;
    bool all = true;
    GPUBUF_UNROLLED
    for (int i = 0; i < 3; ++i) {
        if (const Channel &channel = job.channels[i]; i == 0 || job.kind == Kind::three_channels) {
            const uint64_t start =
                static_cast<uint64_t>(lesser(row >> channel.y_shift, channel.last_y)) *
                channel.pitch;
            all &= static_cast<uint64_t>(channel.plane - job.frame) + start + channel.row_size <=
                   arrived;
        }
    }
    return all;
}

/// NaN, or 0 in a uint8.
GPUBUF_ANYWHERE void store_missing(const Job &job, uint8_t *element) {
    if (job.element_size == 2) {
        *reinterpret_cast<uint16_t *>(element) = 0x7e00;
    } else {
        store(job, element, job.element_size == 1 ? 0 : __builtin_nanf(""));
    }
}

GPUBUF_ANYWHERE void convert_pixel(const Job &job, const Rows (&rows)[3], int x, int y,
                                   uint64_t arrived) {
    uint8_t *pixel = job.out + y * job.y_stride + x * job.x_stride;
    if (arrived < job.frame_size && in_picture(job.x, x) && in_picture(job.y, y) &&
        !has_arrived(job, y, arrived)) {
        GPUBUF_ROLLED_ON_GPU
        for (int i = 0; i < 3; ++i) {
            store_missing(job, pixel + i * job.channel_stride);
        }
        return;
    }
    Triple colour{{job.colours[0].fill, job.colours[1].fill, job.colours[2].fill}};
    if (in_picture(job.x, x) && in_picture(job.y, y)) {
        colour = blend(job, rows, taps_of(job.x, x), taps_of(job.y, y));
    }
    GPUBUF_UNROLLED
    for (int i = 0; i < 3; ++i) {
        store(job, pixel + i * job.channel_stride,
              colour.values[i] * job.colours[i].gain + job.colours[i].bias);
    }
}

} // namespace gpubuf::impl::convert
