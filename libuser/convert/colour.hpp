// SPDX-License-Identifier: MIT
// The arithmetic of one pixel, before and after the resize. Both processors run this. It has no
// branch that a CPU's vector unit cannot turn into a selection.
#pragma once

#include "convert/job.hpp"

namespace gpubuf::impl::convert {

struct Rgb {
    float values[3];
};

/// a * b + c. A GPU fuses it explicitly, so that all of its kernels round alike.
GPUBUF_ANYWHERE float multiply_add(float a, float b, float c) {
#ifdef __CUDA_ARCH__
    return __builtin_fmaf(a, b, c);
#else
    return a * b + c;
#endif
}

GPUBUF_ANYWHERE float saturated(float value) {
#ifdef __CUDA_ARCH__
    return __nvvm_saturate_f(value);
#else
    // Floats from 0 up are in the order of their bits, and integers have no NaN to slow a minimum.
    return __builtin_bit_cast(float, clamped(__builtin_bit_cast(int32_t, value), 0, 0x3f800000));
#endif
}

/// For a grey sample, or one colour of a demosaiced pixel.
GPUBUF_ANYWHERE float colour_of(const Colour &colour, int channel, float sample) {
    return saturated(multiply_add(colour.weights[channel], sample, colour.offset));
}

GPUBUF_ANYWHERE float colour_of(const Colour &colour, float first, float second, float third) {
    float sum = multiply_add(colour.weights[0], first, colour.offset);
    sum = multiply_add(colour.weights[1], second, sum);
    return saturated(multiply_add(colour.weights[2], third, sum));
}

/// For a base from 0 to 1, to within 10^-5.
GPUBUF_ANYWHERE float power(float base, float exponent) {
#ifdef __CUDA_ARCH__
    return __nvvm_ex2_approx_ftz_f(__nvvm_lg2_approx_ftz_f(base) * exponent);
#else
    // The base is 2^octave * rest, where rest is within half an octave of 1.
    constexpr int32_t root_of_half = 0x3f3504f3;
    const auto bits = __builtin_bit_cast(int32_t, base);
    const int32_t octave = (bits - root_of_half) >> 23;
    const auto rest = __builtin_bit_cast(float, bits - octave * (1 << 23));
    const float s = (rest - 1) / (rest + 1);
    const float log = 2 * s * (1 + s * s * (1.0F / 3 + s * s / 5)); // by the series of atanh
    constexpr float log_of_2 = 0.69314718F;
    const float log2 = greater((static_cast<float>(octave) + log / log_of_2) * exponent, -100.0F);

    const auto whole = static_cast<int32_t>(log2 - 0.5F);
    const float t = (log2 - static_cast<float>(whole)) * log_of_2;
    const float exp = 1 + t * (1 + t * (0.5F + t * (1.0F / 6 + t * (1.0F / 24 + t / 120))));
    return exp * __builtin_bit_cast(float, (whole + 127) << 23);
#endif
}

GPUBUF_ANYWHERE float curved(const Curve &curve, float colour) {
    const float above = multiply_add(power(colour, curve.exponent), 1 + curve.lift, -curve.lift);
    const float below = colour * curve.slope;
    return colour < curve.toe ? below : above;
}

/// As in Pillow's mode L. It is exact for a grey.
GPUBUF_ANYWHERE float luma_of(float red, float green, float blue) {
    return green + 0.299F * (red - green) + 0.114F * (blue - green);
}

/// Rounds to the nearest, and a tie to even. `value` is not a NaN.
GPUBUF_ANYWHERE uint16_t to_float16(float value) {
#ifdef __CUDA_ARCH__
    uint16_t half;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
    return half;
#else
    const auto bits = __builtin_bit_cast(int32_t, value);
    const int32_t size = bits & 0x7fffffff;
    constexpr int32_t smallest_normal = 0x38800000; // 2^-14
    constexpr int32_t exponent_change = (127 - 15) << 23;
    constexpr int32_t infinity = 0x7c00;
    // From 0.5 to 1, a float's last bit is worth the same as a subnormal float16's.
    const int32_t subnormal =
        __builtin_bit_cast(int32_t, __builtin_bit_cast(float, size) + 0.5F) & 0xffff;
    const int32_t normal =
        lesser((size - exponent_change + 0xfff + (size >> 13 & 1)) >> 13, infinity);
    return static_cast<uint16_t>((bits >> 16 & 0x8000) |
                                 (size < smallest_normal ? subnormal : normal));
#endif
}

/// An element of the output, from a colour times its gain plus its bias. A cubic filter overshoots,
/// and only a uint8 is clipped.
template <class Element> GPUBUF_ANYWHERE Element element_of(float value) {
    if constexpr (sizeof(Element) == 1) {
        return static_cast<uint8_t>(clamped(static_cast<int>(value), 0, 255));
    } else if constexpr (sizeof(Element) == 2) {
        return to_float16(value);
    } else {
        return value;
    }
}

/// A pixel whose bytes never came is missing, which is NaN, or 0 in a uint8.
GPUBUF_ANYWHERE void store_element(const Output &out, uint8_t *element, float value,
                                   bool is_missing) {
    if (out.element_size == 1) {
        *element = is_missing ? 0 : element_of<uint8_t>(value);
    } else if (out.element_size == 2) {
        *reinterpret_cast<uint16_t *>(element) = is_missing ? 0x7e00 : to_float16(value);
    } else {
        *reinterpret_cast<float *>(element) = is_missing ? __builtin_nanf("") : value;
    }
}

} // namespace gpubuf::impl::convert
