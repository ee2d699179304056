// SPDX-License-Identifier: MIT
// The edge filter, on either processor: min(255, |Gx| + |Gy|) of the 3x3 Sobel, border replicated.
#pragma once

#include <gpubuf/gpubuf.hpp>

#include <cstddef>
#include <memory>

namespace grab {

struct Layout {
    int width;
    int height;
    size_t src_pitch;
    size_t dst_pitch;
};

/// Must outlive the pool that its slots come from.
class Filter {
public:
    Filter() = default;
    Filter(const Filter &) = delete;
    Filter &operator=(const Filter &) = delete;
    virtual ~Filter() = default;

    /// The GPU that the slots must be registered with, or gpubuf::no_gpu.
    [[nodiscard]] virtual int gpu() const noexcept = 0;

    /// May return before the work is done. `src` goes back to its pool once it has been read.
    virtual void start(gpubuf::Slot src, const gpubuf::Slot &dst, const Layout &layout) = 0;

    /// Waits until `dst` holds the result. Another thread may be in start() meanwhile.
    virtual void wait(const gpubuf::Slot &dst) = 0;
};

std::unique_ptr<Filter> make_cpu_filter();

/// For a pool of `slot_count` slots. Throws, with the reason, if this GPU cannot run the filter.
std::unique_ptr<Filter> make_gpu_filter(int gpu, size_t slot_count);

} // namespace grab
