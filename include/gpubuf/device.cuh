// SPDX-License-Identifier: MIT
// For a kernel that follows a frame while it is still arriving.
//
//   __global__ void inspect(gpubuf::Plane<const uint8_t> luma, gpubuf::Progress progress) {
//       for (unsigned row = 0; row < luma.height; row += 8) {
//           if (!progress.wait_rows(luma, row + 8)) return;
//           ... // read those rows with ordinary loads
//       }
//   }
//   inspect<<<2, 1024, 0, stream>>>(frame.on(stream).plane(0), frame.progress(stream));
//
// Do not read the frame with __ldg() or through a __restrict__ pointer. Both tell the compiler that
// the memory does not change while the kernel runs.
#pragma once

#include <gpubuf/gpubuf.hpp>

namespace gpubuf {

/// Every thread of a block must make the same waits, as with __syncthreads(). Blocks learn of new
/// bytes at different times, so divide the work among them by position.
class Progress {
public:
    /// From Frame::progress() or gpubuf_reader_progress().
    __host__ __device__ Progress(const gpubuf_progress &state) : state_{state} {}

    /// Waits until the frame's first `bytes` bytes are final. False if they never will be.
    [[nodiscard]] __device__ bool wait(uint64_t bytes) const {
        const bool polls = threadIdx.x == 0 && threadIdx.y == 0 && threadIdx.z == 0;
        return __syncthreads_or(polls && poll(bytes)) != 0;
    }

    /// The same for the first `rows` rows of one of its planes, or all of them if it has fewer.
    template <class T>
    [[nodiscard]] __device__ bool wait_rows(const Plane<T> &plane, unsigned rows) const {
        rows = rows < plane.height ? rows : plane.height;
        const uint64_t start =
            reinterpret_cast<uintptr_t>(plane.data) - reinterpret_cast<uintptr_t>(state_.data);
        const uint64_t row = uint64_t{plane.width} * plane.channels * plane.channel_size;
        return wait(rows == 0 ? 0 : start + uint64_t{rows - 1} * plane.pitch + row);
    }

private:
    // A look at the cancel word would double the time of a poll, and it is not urgent.
    static constexpr unsigned polls_between_checks = 256;

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 700
#define GPUBUF_ACQUIRE(scope, type) "ld.acquire." #scope "." #type " %0, [%1];"
#define GPUBUF_RELEASE "st.release.gpu.u64 [%0], %1;"
#else
#define GPUBUF_ACQUIRE(scope, type) "ld.volatile." #type " %0, [%1]; membar.sys;"
#define GPUBUF_RELEASE "membar.gl; st.volatile.u64 [%0], %1;"
#endif

    __device__ static uint32_t load_from_host(const uint32_t *word) {
        uint32_t value;
        asm volatile(GPUBUF_ACQUIRE(sys, u32) : "=r"(value) : "l"(word) : "memory");
        return value;
    }

    __device__ uint64_t load_relay() const {
        uint64_t value;
        asm volatile(GPUBUF_ACQUIRE(gpu, u64) : "=l"(value) : "l"(state_.relay) : "memory");
        return value;
    }

    __device__ void store_relay(uint64_t value) const {
        asm volatile(GPUBUF_RELEASE : : "l"(state_.relay), "l"(value) : "memory");
    }

#undef GPUBUF_ACQUIRE
#undef GPUBUF_RELEASE

    __device__ static uint64_t now_ns() {
        uint64_t now;
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
        return now;
    }

    __device__ bool undecided(uint64_t bytes) const {
        return state_.arrived < bytes && bytes <= state_.limit;
    }

    // `news` is a count of bytes, or a cancel word.
    __device__ void learn(uint32_t news) const {
        state_.arrived = news & ~GPUBUF_PROGRESS_CANCELLED;
        if ((news & GPUBUF_PROGRESS_CANCELLED) != 0) {
            state_.limit = state_.arrived;
        }
    }

    __device__ void poll_host(uint64_t bytes, bool relays) const {
        uint64_t since = 0;
        for (unsigned polls = 1; undecided(bytes); ++polls) {
            uint32_t news = min(load_from_host(state_.word), static_cast<uint32_t>(state_.limit));
            if (polls % polls_between_checks == 0 && news < bytes) {
                const uint32_t cancel = load_from_host(state_.cancel);
                news = cancel != 0 ? cancel : news;
                since = since != 0 ? since : now_ns();
                if (state_.trap_after_ns != 0 && now_ns() - since > state_.trap_after_ns) {
                    __trap();
                }
            }
            // Also when nothing is new here, since another kernel may know less than this one.
            if (relays && (news != state_.arrived || polls % polls_between_checks == 1)) {
                store_relay(state_.relay_tag << 32 | news);
            }
            learn(news);
        }
    }

    // Reads of one word of host memory take turns, so each block that polls it delays the others.
    // Instead, whichever waiting block gets the relay's lock polls for all of them.
    __device__ bool poll(uint64_t bytes) const {
        if (state_.relay == nullptr || gridDim.x * gridDim.y * gridDim.z == 1) {
            poll_host(bytes, false);
        }
        while (undecided(bytes)) {
            auto *lock = reinterpret_cast<unsigned long long *>(state_.relay + 1);
            const bool locked = *static_cast<volatile unsigned long long *>(lock) != 0;
            if (const uint64_t news = load_relay(); news >> 32 == state_.relay_tag) {
                learn(static_cast<uint32_t>(news));
            }
            if (undecided(bytes) && !locked && atomicExch(lock, 1) == 0) {
                poll_host(bytes, true);
                *static_cast<volatile unsigned long long *>(lock) = 0;
            }
        }
        return bytes <= state_.arrived;
    }

    mutable gpubuf_progress state_; // only the polling thread's copy changes
};

} // namespace gpubuf
