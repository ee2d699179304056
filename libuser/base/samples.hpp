// SPDX-License-Identifier: MIT
// How V4L2 and GenICam store a row of samples. The converter's kernel compiles this too.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __CUDA__
#define GPUBUF_ANYWHERE __attribute__((host, device, always_inline)) inline
#else
#define GPUBUF_ANYWHERE __attribute__((always_inline)) inline
#endif

namespace gpubuf::impl {

enum class Packing {
    byte,
    word,      // little-endian, with the value in its low bits
    high_word, // little-endian, with the value in its high bits
    big_word,  // big-endian
    mipi,     // the high bytes of 4 samples, or 2 of 12 bits, and then their low bits, first lowest
    big_bits, // 10 bits after 10 bits, highest first
    ipu3,     // 25 samples of 10 bits in 32 bytes, lowest first
    little_bits, // one sample's bits after another's, lowest first
    gige, // 2 samples in 3 bytes: the high byte of one, the low bits of both, the high byte of the
          // other
};

struct Samples {
    Packing packing;
    int bits;

    /// A row is made of groups, each of a whole number of samples and of bytes.
    [[nodiscard]] constexpr int group_samples() const noexcept {
        if (packing == Packing::ipu3) {
            return 25;
        }
        if (packing == Packing::mipi || packing == Packing::big_bits ||
            packing == Packing::little_bits) {
            return bits == 12 ? 2 : 4;
        }
        return packing == Packing::gige ? 2 : 1;
    }

    [[nodiscard]] constexpr int group_bytes() const noexcept {
        return (group_samples() * bits + 7) / 8;
    }

    /// Sample `index` of the row that starts at `bytes[row]`.
    [[nodiscard]] GPUBUF_ANYWHERE unsigned read(const uint8_t *bytes, ptrdiff_t row,
                                                unsigned index) const noexcept {
        if (packing == Packing::byte) {
            return bytes[row + index];
        }
        if (packing == Packing::mipi) {
            const unsigned low_bits = bits - 8;
            const unsigned log_count = bits == 12 ? 1 : 2;
            const unsigned place = index & ((1U << log_count) - 1);
            const unsigned start = (index - place) * bits / 8;
            const unsigned bit = (8U << log_count) + place * low_bits;
            const uint8_t *group = &bytes[row + start];
            const unsigned low = group[bit / 8] | group[(bit + low_bits - 1) / 8] << 8;
            return group[place] << low_bits | (low >> bit % 8 & ((1U << low_bits) - 1));
        }

        if (packing == Packing::gige) {
            const uint8_t *group = &bytes[row + ptrdiff_t{index / 2} * 3];
            const unsigned low = group[1] >> index % 2 * 4 & ((1U << (bits - 8)) - 1);
            return group[ptrdiff_t{index % 2} * 2] << (bits - 8) | low;
        }
        if (packing == Packing::little_bits) {
            const unsigned bit = index * bits;
            const uint8_t *first = &bytes[row + bit / 8];
            const unsigned all = first[0] | first[1] << 8 | first[(bit % 8 + bits - 1) / 8] << 16;
            return all >> bit % 8 & ((1U << bits) - 1);
        }

        // In every other packing, a sample lies in two neighbouring bytes.
        const unsigned bit = packing == Packing::ipu3       ? index / 25 * 256 + index % 25 * 10
                             : packing == Packing::big_bits ? index * 10
                             : packing == Packing::word     ? index * 16
                                                            : index * 16 + 16 - bits;
        const unsigned first = bytes[row + bit / 8];
        const unsigned second = bytes[row + bit / 8 + 1];
        const unsigned value = packing == Packing::big_word || packing == Packing::big_bits
                                   ? (first << 8 | second) >> (16 - bits - bit % 8)
                                   : (first | second << 8) >> bit % 8;
        return value & ((1U << bits) - 1);
    }
};

} // namespace gpubuf::impl
