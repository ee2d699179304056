// SPDX-License-Identifier: MIT
// Grey of fewer bits, for a format whose white is 65,535.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

namespace gpubuf::impl {

/// Little-endian words with 9 to 15 bits each. The highest bits are repeated in the lowest, so that
/// white stays white, and a shift gives the original back.
inline void widen_to_16_bits(std::span<std::byte> words, int bits) noexcept {
    for (size_t i = 0; i + 1 < words.size(); i += 2) {
        const unsigned value = std::min(std::to_integer<unsigned>(words[i]) |
                                            std::to_integer<unsigned>(words[i + 1]) << 8,
                                        (1U << bits) - 1);
        const unsigned wide = value << (16 - bits) | value >> (2 * bits - 16);
        words[i] = static_cast<std::byte>(wide);
        words[i + 1] = static_cast<std::byte>(wide >> 8);
    }
}

} // namespace gpubuf::impl
