// SPDX-License-Identifier: MIT
// The words that a reader writes, and its GPU reads, for one slot. Kernels compile this too.
#pragma once

#include "base/samples.hpp"

namespace gpubuf::impl::cuda {

struct WaitWords {
    /// A GPU's reads of one line of host memory take turns, at about a microsecond each. So each
    /// word has a line to itself, and a kernel's blocks spread over copies of the cancel word.
    static constexpr unsigned line = 128 / sizeof(uint32_t);
    static constexpr unsigned copies = 31;

    /// Passes every stream wait, which compares as if the difference were signed.
    static constexpr uint32_t all_bytes = 0x7fffffff;

    uint32_t cancel[copies * line]; // see gpubuf_progress
    uint32_t count[line];           // a copy of the progress word, or all_bytes after the last
};

GPUBUF_ANYWHERE uint32_t cancel_word_for(const uint32_t *cancel, unsigned block) {
    const unsigned place = block % WaitWords::copies * WaitWords::line;
#ifdef __CUDA_ARCH__
    return static_cast<const volatile uint32_t *>(cancel)[place];
#else
    return __atomic_load_n(cancel + place, __ATOMIC_ACQUIRE);
#endif
}

} // namespace gpubuf::impl::cuda
