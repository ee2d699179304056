// SPDX-License-Identifier: MIT
// The CPU's steps on one row. Each is a loop that the compiler vectorises, and is inlined so that
// it is compiled for each instruction set.
#pragma once

#include "convert/colour.hpp"
#include "convert/source.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include <endian.h>

namespace gpubuf::impl::convert::cpu {

/// Red, green and blue. A grey row has the same pointer three times.
using Row = std::array<float *, 3>;

/// Unpacking starts at a multiple of this many pixels, and each row has as many to spare at its
/// end.
inline constexpr int spare = 8;

template <class Stored, int step, class Value>
GPUBUF_ANYWHERE void widen(Value *to, const uint8_t *from, int count, int shift = 0, int mask = 0) {
#pragma omp simd
    for (ptrdiff_t i = 0; i < count; ++i) {
        Stored value;
        std::memcpy(&value, from + i * step * sizeof value, sizeof value);
        to[i] = static_cast<Value>(sizeof value == 1 ? value : le16toh(value) >> shift & mask);
    }
}

template <class Value>
GPUBUF_ANYWHERE void widen_bytes(Value *to, const uint8_t *from, int step, int count) {
    step == 1   ? widen<uint8_t, 1>(to, from, count)
    : step == 2 ? widen<uint8_t, 2>(to, from, count)
    : step == 3 ? widen<uint8_t, 3>(to, from, count)
                : widen<uint8_t, 4>(to, from, count);
}

template <Packing packing, int bits>
GPUBUF_ANYWHERE void unpack_groups(float *to, const uint8_t *row, int first, int count) {
    constexpr Samples samples{packing, bits};
    constexpr int group = samples.group_samples();
    const uint8_t *from = row + first / group * samples.group_bytes();
    for (ptrdiff_t i = 0; i < (count + group - 1) / group; ++i) {
#pragma GCC unroll 4
        for (int place = 0; place < group; ++place) {
            to[i * group + place] =
                static_cast<float>(samples.read(from, i * samples.group_bytes(), place));
        }
    }
}

template <Packing packing>
GPUBUF_ANYWHERE void unpack_groups(float *to, int bits, const uint8_t *row, int first, int count) {
    bits == 10   ? unpack_groups<packing, 10>(to, row, first, count)
    : bits == 12 ? unpack_groups<packing, 12>(to, row, first, count)
                 : unpack_groups<packing, 14>(to, row, first, count);
}

/// For UYVP, whose groups have one sample of each chroma and two of luma.
template <int step>
GPUBUF_ANYWHERE void unpack_ten_bits(float *to, const uint8_t *row, int first, int count) {
    constexpr Samples samples{Packing::big_bits, 10};
    const uint8_t *from = row + ptrdiff_t{first} / 4 * 5;
    for (int place = 0; place < 4 / step; ++place) {
        const int bit = (first % 4 + place * step) * samples.bits;
        for (ptrdiff_t i = 0; i < (count - place + 4 / step - 1) / (4 / step); ++i) {
            uint16_t pair = 0;
            std::memcpy(&pair, from + i * 5 + bit / 8, sizeof pair);
            to[i * (4 / step) + place] = static_cast<float>(be16toh(pair) >> (6 - bit % 8) & 0x3ff);
        }
    }
}

/// The samples `first`, `first + step` and so on.
GPUBUF_ANYWHERE void unpack(float *to, Samples samples, const uint8_t *row, int first, int step,
                            int count) {
    const int shift = samples.packing == Packing::high_word ? 16 - samples.bits : 0;
    const int mask = (1 << samples.bits) - 1;
    if (samples.packing == Packing::byte) {
        widen_bytes(to, row + first, step, count);
    } else if (samples.packing == Packing::word || samples.packing == Packing::high_word) {
        step == 1 ? widen<uint16_t, 1>(to, row + ptrdiff_t{2} * first, count, shift, mask)
                  : widen<uint16_t, 2>(to, row + ptrdiff_t{2} * first, count, shift, mask);
    } else if (samples.packing == Packing::mipi) {
        unpack_groups<Packing::mipi>(to, samples.bits, row, first, count);
    } else if (samples.packing == Packing::little_bits) {
        unpack_groups<Packing::little_bits>(to, samples.bits, row, first, count);
    } else if (samples.packing == Packing::gige) {
        unpack_groups<Packing::gige>(to, samples.bits, row, first, count);
    } else if (samples.packing == Packing::big_bits && step != 1) {
        step == 2 ? unpack_ten_bits<2>(to, row, first, count)
                  : unpack_ten_bits<4>(to, row, first, count);
    } else {
        for (int i = 0; i < count; ++i) {
            to[i] = static_cast<float>(samples.read(row, 0, first + i * step));
        }
    }
}

/// One channel's samples for `columns` of the frame's row `y`. Integers take only bytes.
template <class Value>
GPUBUF_ANYWHERE void unpack_channel(Value *to, const Source &source, Span columns, int index,
                                    int y) {
    const Channel &channel = source.channels[index];
    const Plane &plane = source.planes[channel.plane];
    const int shift = index == 0 ? 0 : source.chroma_shift;
    const int last =
        index == 0 ? columns.last : std::min(columns.last >> shift, source.last_chroma);
    const int first = std::min(columns.first >> shift, last);
    const int start = channel.first + first * channel.step;
    const uint8_t *row = source.bytes + offset_of(source, plane, row_in(plane, y));
    if constexpr (std::is_integral_v<Value>) {
        widen_bytes(to, row + start, channel.step, last - first + 1);
    } else {
        unpack(to, source.samples, row, start, channel.step, last - first + 1);
    }
    to[last - first + 1] = to[last - first]; // for a last pixel that has no chroma of its own
}

/// The samples above, in and below row `y`. `memory` keeps the rows that `unpacked` names.
template <class Value>
GPUBUF_ANYWHERE std::array<Value *, 3> bayer_rows(const std::array<Value *, 3> &memory,
                                                  std::array<int, 3> &unpacked,
                                                  const Source &source, Span columns, int y) {
    for (int row = y - 1; row <= y + 1; ++row) {
        if (std::exchange(unpacked[row % 3], row) != row) {
            unpack_channel(memory[row % 3], source, columns, 0, row);
        }
    }
    return {memory[(y - 1) % 3], memory[y % 3], memory[(y + 1) % 3]};
}

/// The first and the last pixel of a demosaiced row lacked a neighbour.
template <class Value>
GPUBUF_ANYWHERE void repeat_inner_pixels(const std::array<Value *, 3> &colours, int count) {
    for (Value *row : colours) {
        row[0] = row[1];
        row[count - 1] = row[count - 2];
    }
}

/// Each of `samples` after the first serves 2^shift pixels.
template <int shift>
GPUBUF_ANYWHERE void mix_channels(Row to, Row samples, const Colour (&colours)[3], int count) {
    const Colour of[3]{colours[0], colours[1], colours[2]};
    float *const r = to[0], *const g = to[1], *const b = to[2];
    const float *const first = samples[0], *const second = samples[1], *const third = samples[2];
    const int groups = (count + (1 << shift) - 1) >> shift;
#pragma omp simd
    for (ptrdiff_t group = 0; group < groups; ++group) {
#pragma GCC unroll 4
        for (ptrdiff_t i = 0; i < 1 << shift; ++i) {
            const ptrdiff_t x = group * (1 << shift) + i;
            r[x] = colour_of(of[0], first[x], second[group], third[group]);
            g[x] = colour_of(of[1], first[x], second[group], third[group]);
            b[x] = colour_of(of[2], first[x], second[group], third[group]);
        }
    }
}

GPUBUF_ANYWHERE void scale_samples(float *row, Colour colour, int channel, int count) {
    const float weight = colour.weights[channel];
#pragma omp simd
    for (ptrdiff_t x = 0; x < count; ++x) {
        row[x] = saturated(weight * row[x] + colour.offset);
    }
}

/// From the samples of the rows above, at and below, which reach one place before and after
/// `count`. `own` is the one of red and blue that this row has, at the places of `parity`.
GPUBUF_ANYWHERE void demosaic(Row to, Row samples, const Colour (&colours)[3], int own, int parity,
                              int count) {
    const int other = 2 - own;
    float *const of_this_row = to[own], *const green = to[1], *const of_other_rows = to[other];
    const float *const up = samples[0], *const middle = samples[1], *const down = samples[2];
    const float weights[3]{colours[own].weights[own], colours[1].weights[1],
                           colours[other].weights[other]};
    const float offsets[3]{colours[own].offset, colours[1].offset, colours[other].offset};
#pragma omp simd
    for (int x = 0; x < count; ++x) {
        const float centre = middle[x];
        const float beside = (middle[x - 1] + middle[x + 1]) / 2;
        const float vertical = (up[x] + down[x]) / 2;
        const float cross = (beside + vertical) / 2;
        const float diagonal = (up[x - 1] + up[x + 1] + (down[x - 1] + down[x + 1])) / 4;
        const bool is_green = (x & 1) != parity;
        of_this_row[x] = saturated(weights[0] * (is_green ? beside : centre) + offsets[0]);
        green[x] = saturated(weights[1] * (is_green ? centre : cross) + offsets[1]);
        of_other_rows[x] = saturated(weights[2] * (is_green ? vertical : diagonal) + offsets[2]);
    }
}

GPUBUF_ANYWHERE void apply_curve(float *row, Curve curve, int count) {
#pragma omp simd
    for (ptrdiff_t x = 0; x < count; ++x) {
        row[x] = curved(curve, row[x]);
    }
}

/// Sets `sum` to two weighted rows, or adds them to it.
template <bool adds, class Value>
GPUBUF_ANYWHERE void blend(float *sum, const Value *a, float a_weight, const Value *b,
                           float b_weight, int count) {
#pragma omp simd
    for (ptrdiff_t x = 0; x < count; ++x) {
        const float pair =
            static_cast<float>(a[x]) * a_weight + static_cast<float>(b[x]) * b_weight;
        sum[x] = adds ? sum[x] + pair : pair;
    }
}

/// Each output pixel has `taps` weights, for the pixels from its start on.
struct Weights {
    const int *starts;
    const float *values;
    int taps;
};

using Four = float __attribute__((vector_size(16)));

GPUBUF_ANYWHERE Four four_at(const float *first) {
    Four four;
    std::memcpy(&four, first, sizeof four);
    return four;
}

/// With the colours side by side, one instruction weighs all three.
GPUBUF_ANYWHERE void interleave(float *to, Row from, int count) {
    const float *const r = from[0], *const g = from[1], *const b = from[2];
#pragma omp simd
    for (ptrdiff_t x = 0; x < count; ++x) {
        to[4 * x] = r[x];
        to[4 * x + 1] = g[x];
        to[4 * x + 2] = b[x];
        to[4 * x + 3] = b[x];
    }
}

/// A pixel is `step` numbers, and the colours are in `to`'s order from its first. `taps` is even.
GPUBUF_ANYWHERE void filter_colours(Row to, const float *from, ptrdiff_t step, Weights weights,
                                    int count) {
    for (ptrdiff_t x = 0; x < count; ++x) {
        const float *pixels = from + weights.starts[x] * step;
        const float *values = weights.values + x * weights.taps;
        const auto tap = [&](ptrdiff_t i) __attribute__((always_inline)) {
            return four_at(pixels + i * step) * values[i];
        };
        Four even = tap(0);
        Four odd = tap(1);
        for (ptrdiff_t i = 2; i < weights.taps; i += 2) {
            even += tap(i);
            odd += tap(i + 1);
        }
        const Four sum = even + odd;
        to[0][x] = sum[0];
        to[1][x] = sum[1];
        to[2][x] = sum[2];
    }
}

/// `taps` is a multiple of 4.
GPUBUF_ANYWHERE void filter_grey(float *to, const float *from, Weights weights, int count) {
    for (ptrdiff_t x = 0; x < count; ++x) {
        const float *pixels = from + weights.starts[x];
        const float *values = weights.values + x * weights.taps;
        Four sum = four_at(pixels) * four_at(values);
        for (ptrdiff_t i = 4; i < weights.taps; i += 4) {
            sum += four_at(pixels + i) * four_at(values + i);
        }
        to[x] = (sum[0] + sum[2]) + (sum[1] + sum[3]);
    }
}

/// Stores the colours of `count` pixels from `pixel` on.
template <class Element>
GPUBUF_ANYWHERE void store_row(const Output &out, uint8_t *pixel, Row colours, int count) {
    constexpr auto size = static_cast<int64_t>(sizeof(Element));
    if (out.channels == 3 && out.x_stride == 3 * size && std::abs(out.channel_stride) == size) {
        const int first = out.channel_stride > 0 ? 0 : 2;
        auto *to = reinterpret_cast<Element *>(pixel) - first;
        const float *const a = colours[first], *const b = colours[1], *const c = colours[2 - first];
        const float gains[3]{out.gain[first], out.gain[1], out.gain[2 - first]};
        const float biases[3]{out.bias[first], out.bias[1], out.bias[2 - first]};
#pragma omp simd
        for (ptrdiff_t x = 0; x < count; ++x) {
            to[3 * x] = element_of<Element>(a[x] * gains[0] + biases[0]);
            to[3 * x + 1] = element_of<Element>(b[x] * gains[1] + biases[1]);
            to[3 * x + 2] = element_of<Element>(c[x] * gains[2] + biases[2]);
        }
        return;
    }
    for (int i = 0; i < out.channels; ++i) {
        auto *to = reinterpret_cast<Element *>(pixel + i * out.channel_stride);
        const float *from = colours[i];
        const float gain = out.gain[i];
        const float bias = out.bias[i];
        const ptrdiff_t step = out.x_stride / size;
        if (step == 1) {
#pragma omp simd
            for (ptrdiff_t x = 0; x < count; ++x) {
                to[x] = element_of<Element>(from[x] * gain + bias);
            }
        } else {
            for (ptrdiff_t x = 0; x < count; ++x) {
                to[x * step] = element_of<Element>(from[x] * gain + bias);
            }
        }
    }
}

} // namespace gpubuf::impl::convert::cpu
