// SPDX-License-Identifier: MIT
// From bytes to bytes with no resize, on the CPU. Little work is left then but the colours, and
// 16-bit integers do that in less than half the time of floats. They are right to a fifth of a
// step.
#pragma once

#include "convert/cpu_rows.hpp"

#include <cmath>
#include <vector>

namespace gpubuf::impl::convert::cpu {

class ByteRows {
public:
    static bool suits(const Job &job) noexcept {
        const auto fits = [](const Colour &colour) {
            const auto [a, b, c] = std::to_array(colour.weights);
            return std::max({a, -a, b, -b, c, -c}) * 255 < 3.9F && std::abs(colour.offset) < 2;
        };
        const Output &out = job.out;
        return job.source.kind != Kind::grey && job.source.samples.packing == Packing::byte &&
               job.source.chroma_shift < 2 && job.curve.exponent == 1 &&
               std::ranges::all_of(job.colours, fits) && out.element_size == 1 &&
               out.channels == 3 &&
               (out.x_stride == 1 || (out.x_stride == 3 && std::abs(out.channel_stride) == 1));
    }

    /// `columns` are those that give the colours of `used`, from an even one.
    GPUBUF_ANYWHERE ByteRows(const Job &job, Span columns, Span used, std::vector<int16_t> &memory)
        : job_{job}, columns_{columns}, used_{used} {
        constexpr size_t line = 32; // values in a cache line
        const size_t pitch = (columns.size() / line + 2) * line;
        memory.resize(std::max(memory.size(), 7 * pitch + 2 * line));
        int16_t *rows =
            &memory[2 * line - reinterpret_cast<uintptr_t>(memory.data()) / sizeof(int16_t) % line];
        odd_ = rows + 6 * pitch;
        for (size_t x = 0; x < pitch; ++x) {
            odd_[x] = x % 2 == 0 ? 0 : -1;
        }
        for (size_t i = 0; i < 3; ++i) {
            samples_[i] = rows + i * pitch;
            colours_[i] = reinterpret_cast<uint8_t *>(rows + (3 + i) * pitch);
            for (size_t j = 0; j < 3; ++j) {
                weights_[i][j] =
                    static_cast<int16_t>(std::lround(job.colours[i].weights[j] * 255 * 8192));
            }
            // With a half, for rounding. Each product is rounded down, which costs half a
            // sixteenth.
            offsets_[i] =
                static_cast<int16_t>(std::lround(job.colours[i].offset * 255 * 16) + 8 + 1);
            has_levels_ |= weights_[i][i] != 8192 || job.colours[i].offset != 0;
        }
    }

    /// Makes one row of the output from the frame's row `y`.
    GPUBUF_ANYWHERE void convert(uint8_t *line, int y) {
        const Source &source = job_.source;
        if (source.kind == Kind::bayer) {
            y = inner(job_.axes.y, y);
            has_levels_ ? demosaic<true>(y) : demosaic<false>(y);
        } else {
            for (int i = 0; i < 3; ++i) {
                unpack_channel(samples_[i], source, columns_, i, y);
            }
            source.chroma_shift == 0 ? mix<0>() : mix<1>();
        }

        const Output &out = job_.out;
        const int skipped = used_.first - columns_.first;
        const int count = used_.size();
        if (out.x_stride == 1) {
            for (int i = 0; i < 3; ++i) {
                std::memcpy(line + i * out.channel_stride, colours_[i] + skipped, count);
            }
            return;
        }
        const int first = out.channel_stride > 0 ? 0 : 2;
        uint8_t *const to = line - first;
        const uint8_t *const a = colours_[first] + skipped, *const b = colours_[1] + skipped,
                             *const c = colours_[2 - first] + skipped;
#pragma omp simd simdlen(32)
        for (ptrdiff_t x = 0; x < count; ++x) {
            to[3 * x] = a[x];
            to[3 * x + 1] = b[x];
            to[3 * x + 2] = c[x];
        }
    }

private:
    // A sample in 128ths, times a weight in 8,192nds, in sixteenths of a step.
    static GPUBUF_ANYWHERE int16_t times(int16_t sample, int16_t weight) {
        return static_cast<int16_t>(sample * weight >> 16);
    }

    static GPUBUF_ANYWHERE uint8_t byte_of(int sixteenths) {
        const auto value = static_cast<int16_t>(static_cast<int16_t>(sixteenths) >> 4);
        return static_cast<uint8_t>(clamped<int16_t>(value, 0, 255));
    }

    template <bool has_levels>
    static GPUBUF_ANYWHERE uint8_t levelled(int16_t sample, int16_t weight, int16_t offset) {
        return has_levels ? byte_of(times(sample, weight) + offset)
                          : static_cast<uint8_t>(static_cast<int16_t>(sample + 64) >> 7);
    }

    template <int shift> GPUBUF_ANYWHERE void mix() {
        const int16_t *const first = samples_[0], *const second = samples_[1],
                             *const third = samples_[2];
        const int groups = (columns_.size() + shift) >> shift;
        for (int i = 0; i < 3; ++i) {
            uint8_t *const to = colours_[i];
            const int16_t a = weights_[i][0], b = weights_[i][1], c = weights_[i][2],
                          offset = offsets_[i];
#pragma omp simd simdlen(32)
            for (ptrdiff_t group = 0; group < groups; ++group) {
                const int rest = times(static_cast<int16_t>(second[group] << 7), b) +
                                 times(static_cast<int16_t>(third[group] << 7), c) + offset;
#pragma GCC unroll 2
                for (ptrdiff_t place = 0; place <= shift; ++place) {
                    const ptrdiff_t x = group * (1 << shift) + place;
                    to[x] = byte_of(times(static_cast<int16_t>(first[x] << 7), a) + rest);
                }
            }
        }
    }

    // As cpu::demosaic() does.
    template <bool has_levels> GPUBUF_ANYWHERE void demosaic(int y) {
        const Source &source = job_.source;
        const auto [up, middle, down] = bayer_rows(samples_, unpacked_, source, columns_, y);
        const int16_t *const above = up, *const at = middle, *const below = down;
        const int own = (y & 1) == source.red_y ? 0 : 2;
        const int other = 2 - own;
        const int16_t *const is_green = odd_ + (source.red_x ^ own / 2);
        uint8_t *const of_this_row = colours_[own], *const green = colours_[1],
                       *const of_other_rows = colours_[other];
        const int16_t weights[3]{weights_[own][own], weights_[1][1], weights_[other][other]};
        const int16_t offsets[3]{offsets_[own], offsets_[1], offsets_[other]};
        const int count = columns_.size();
#pragma omp simd simdlen(32)
        for (ptrdiff_t x = 0; x < count; ++x) {
            const auto centre = static_cast<int16_t>(at[x] << 7);
            const auto beside = static_cast<int16_t>((at[x - 1] + at[x + 1]) << 6);
            const auto vertical = static_cast<int16_t>((above[x] + below[x]) << 6);
            const auto cross = static_cast<int16_t>((beside >> 1) + (vertical >> 1));
            const auto diagonal = static_cast<int16_t>(
                (above[x - 1] + above[x + 1] + below[x - 1] + below[x + 1]) << 5);
            const auto pick = [mask = is_green[x]](int16_t if_green, int16_t otherwise)
                __attribute__((always_inline)) {
                return static_cast<int16_t>(otherwise ^ ((if_green ^ otherwise) & mask));
            };
            of_this_row[x] = levelled<has_levels>(pick(beside, centre), weights[0], offsets[0]);
            green[x] = levelled<has_levels>(pick(centre, cross), weights[1], offsets[1]);
            of_other_rows[x] =
                levelled<has_levels>(pick(vertical, diagonal), weights[2], offsets[2]);
        }
        repeat_inner_pixels(colours_, count);
    }

    const Job &job_;
    const Span columns_;
    const Span used_;
    std::array<int16_t *, 3> samples_{};
    std::array<int, 3> unpacked_{-1, -1, -1};
    int16_t *odd_ = nullptr; // all ones at each odd place
    std::array<uint8_t *, 3> colours_{};
    int16_t weights_[3][3]{};
    int16_t offsets_[3]{};
    bool has_levels_ = false;
};

} // namespace gpubuf::impl::convert::cpu
