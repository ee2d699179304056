// SPDX-License-Identifier: MIT
// Making a stream wait for a word in host memory, with a one-thread kernel that polls it. That is
// faster than cuStreamWaitValue32(), and can also watch a second word that cancels the wait. But it
// keeps other processes off the GPU.
#pragma once

#include "cuda/context.hpp"

namespace gpubuf::impl::cuda {

inline constexpr const char *word_wait_kernel = "gpubuf_wait";

/// The kernel's one parameter. It ends when *word >= least, or *cancel != 0.
struct WordWait {
    uint64_t word;
    uint64_t cancel;
    uint64_t least;
    uint64_t trap_after_ns; // 0 for no limit
};

/// Loads the kernel now. Loading it later may wait for the kernels that are running then.
void prepare_word_wait(const Context &context);

void queue_word_wait(const Context &context, Stream stream, WordWait wait);

} // namespace gpubuf::impl::cuda
