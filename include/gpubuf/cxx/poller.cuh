// SPDX-License-Identifier: MIT
// How one thread of a block waits for a frame's bytes. Include <gpubuf/device.cuh>. The library's
// own kernel uses this too, so it needs none of CUDA's headers.
#pragma once

#include <gpubuf/c/progress.h>

namespace gpubuf::detail {

struct Poller {
    /// Returns the count of final bytes, once that is `bytes` or more, or will not grow.
    ///
    /// Reads of one word of host memory take turns, so each block that polls it delays the others.
    /// Instead, whichever waiting block gets the relay's lock polls for all of them.
    __device__ uint64_t poll(uint64_t bytes, bool is_only_block) {
        const bool relays = state.relay != nullptr && !is_only_block;
        while (undecided(bytes)) {
            volatile uint64_t *lock = state.relay + (relays ? 1 : 0);
            if (relays) {
                const bool locked = *lock != 0;
                if (const uint64_t news = load_relay(); news >> 32 == state.relay_tag) {
                    learn(static_cast<uint32_t>(news));
                }
                if (!undecided(bytes) || locked || !try_lock()) {
                    continue;
                }
            }
            poll_host(bytes, relays);
            if (relays) {
                *lock = 0;
            }
        }
        return state.arrived;
    }

    gpubuf_progress state;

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
        asm volatile(GPUBUF_ACQUIRE(gpu, u64) : "=l"(value) : "l"(state.relay) : "memory");
        return value;
    }

    __device__ void store_relay(uint64_t value) const {
        asm volatile(GPUBUF_RELEASE : : "l"(state.relay), "l"(value) : "memory");
    }

#undef GPUBUF_ACQUIRE
#undef GPUBUF_RELEASE

    __device__ bool try_lock() const {
        uint64_t was;
        asm volatile("atom.exch.b64 %0, [%1], 1;" : "=l"(was) : "l"(state.relay + 1) : "memory");
        return was == 0;
    }

    __device__ static uint64_t now_ns() {
        uint64_t now;
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
        return now;
    }

    __device__ bool undecided(uint64_t bytes) const {
        return state.arrived < bytes && bytes <= state.limit;
    }

    // `news` is a count of bytes, or a cancel word.
    __device__ void learn(uint32_t news) {
        state.arrived = news & ~GPUBUF_PROGRESS_CANCELLED;
        if ((news & GPUBUF_PROGRESS_CANCELLED) != 0) {
            state.limit = state.arrived;
        }
    }

    __device__ void poll_host(uint64_t bytes, bool relays) {
        uint64_t since = 0;
        for (unsigned polls = 1; undecided(bytes); ++polls) {
            uint32_t news = load_from_host(state.word);
            news = news < state.limit ? news : static_cast<uint32_t>(state.limit);
            if (polls % polls_between_checks == 0 && news < bytes) {
                const uint32_t cancel = load_from_host(state.cancel);
                news = cancel != 0 ? cancel : news;
                since = since != 0 ? since : now_ns();
                if (state.trap_after_ns != 0 && now_ns() - since > state.trap_after_ns) {
                    asm volatile("trap;");
                }
            }
            // Also when nothing is new here, since another kernel may know less than this one.
            if (relays && (news != state.arrived || polls % polls_between_checks == 1)) {
                store_relay(state.relay_tag << 32 | news);
            }
            learn(news);
        }
    }
};

} // namespace gpubuf::detail
