// SPDX-License-Identifier: MIT
// How a stream's work on a frame that is arriving is divided between waits.
#pragma once

#include <cstdint>

namespace gpubuf::impl {

/// Of `count` pieces of `size` bytes each, how many to leave for the stages after the next.
///
/// The bus is several times as fast as a sensor, so each stage can take most of what is left, and
/// still end before the next one's bytes are there. Few stages mean few switches between processes
/// on the GPU. The last is worth no further wait, and crosses the bus in about 5 microseconds at
/// most.
inline uint64_t left_after_stage(uint64_t count, uint64_t size) noexcept {
    constexpr uint64_t shrink = 5;
    constexpr uint64_t most_in_last = 256 << 10;
    return count * size > most_in_last ? (count + shrink / 2) / shrink : 0;
}

} // namespace gpubuf::impl
