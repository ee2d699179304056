// SPDX-License-Identifier: MIT
// The edge filter, on either processor: |Gx| + |Gy| of the 3x3 Sobel, up to white, with the border
// replicated.
#pragma once

#include "luma.hpp"

#include <gpubuf/gpubuf.hpp>

#include <cstddef>
#include <memory>
#include <optional>

namespace grab {

/// Must outlive the pool that its slots come from, and the reader that its frames come from.
class Filter {
public:
    Filter() = default;
    Filter(const Filter &) = delete;
    Filter &operator=(const Filter &) = delete;
    virtual ~Filter() = default;

    /// May return before the work is done, and `src` can be released then. If `src` is never
    /// completed, neither is `dst`. The rows of `dst` are back to back.
    /// False if it gave up on `src`.
    virtual bool start(gpubuf::Frame &src, const Luma &luma, const gpubuf::Slot &dst) = 0;

    /// Waits until `dst` holds the result. Another thread may be in start() meanwhile.
    virtual void wait(const gpubuf::Slot &dst) = 0;
};

/// With `band_rows`, a filter follows each frame that many rows at a time as it arrives.
/// Only this one takes luma of more than 8 bits: at its own depth, and in whole frames.
std::unique_ptr<Filter> make_cpu_filter(std::optional<int> band_rows);

/// For results in up to `slot_count` slots. Throws, with the reason, if this GPU cannot filter.
std::unique_ptr<Filter> make_gpu_filter(int gpu, size_t slot_count, std::optional<int> band_rows);

} // namespace grab
