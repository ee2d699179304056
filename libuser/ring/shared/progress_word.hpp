// SPDX-License-Identifier: MIT
// The count of a frame's final bytes, in the ring's buffer. Cards write it by DMA and GPUs read it,
// so its format is fixed: 32 bits, little-endian.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include <endian.h>

namespace gpubuf::impl {

/// Where a ring's words are. Each is in its slot's last cache line if the frame leaves that free.
/// Otherwise they follow the last slot, so that they change no slot's offset.
struct ProgressLayout {
    uint64_t first = 0; // the offset of slot 0's word; 0 if the ring has none
    uint64_t step = 0;

    explicit operator bool() const noexcept { return first != 0; }

    [[nodiscard]] size_t offset(size_t slot) const noexcept {
        return static_cast<size_t>(first + slot * step);
    }
};

class ProgressWord {
public:
    /// Each word has this much to itself: a cache line, on any processor.
    static constexpr size_t room = 128;

    /// The top bit of a count is GPUBUF_PROGRESS_CANCELLED.
    static constexpr uint64_t max_frame_size = (uint64_t{1} << 31) - 1;

    explicit ProgressWord(std::byte *at) noexcept : word_{reinterpret_cast<uint32_t *>(at)} {}

    /// Whoever sees this count also sees the bytes that this thread wrote before.
    void store(uint64_t bytes) const noexcept {
#if defined(__x86_64__)
        asm volatile("sfence" ::: "memory"); // a release does not order non-temporal stores
#elif defined(__aarch64__)
        asm volatile("dmb oshst" ::: "memory"); // devices are in the outer shareable domain
#endif
        __atomic_store_n(word_, htole32(static_cast<uint32_t>(bytes)), __ATOMIC_RELEASE);
    }

    /// Before any reader or card has the slot, so it needs no ordering.
    void clear() const noexcept {
        __atomic_store_n(word_, 0, __ATOMIC_RELAXED);
    }

    /// Any number: the caller must limit it to the frame.
    [[nodiscard]] uint64_t load() const noexcept {
        const uint32_t bytes = __atomic_load_n(word_, __ATOMIC_ACQUIRE);
#ifdef __aarch64__
        asm volatile("dmb oshld" ::: "memory");
#endif
        return le32toh(bytes);
    }

private:
    uint32_t *word_;
};

} // namespace gpubuf::impl
