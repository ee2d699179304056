// SPDX-License-Identifier: MIT
// Copying to memory that a GPU reads next. Lines that stay in this CPU's cache would delay that.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace gpubuf::impl {

/// Whole cache lines get non-temporal stores. gpubuf_ring_advance() orders those; publishing does
/// not.
inline void streaming_copy(uint8_t *to, const uint8_t *from, size_t size) noexcept {
    size_t done = 0;
#ifdef __SSE2__
    constexpr size_t line = 64;
    done = std::min(size, -reinterpret_cast<uintptr_t>(to) % line);
    std::memcpy(to, from, done);
    for (const size_t end = size - (size - done) % line; done < end; done += sizeof(__m128i)) {
        _mm_stream_si128(reinterpret_cast<__m128i *>(to + done),
                         _mm_loadu_si128(reinterpret_cast<const __m128i *>(from + done)));
    }
#endif
    std::memcpy(to + done, from + done, size - done);
}

} // namespace gpubuf::impl
