// SPDX-License-Identifier: MIT
// The centroid of a 4K mono frame, by each way of waiting for its rows.
#pragma once

#include "kernels.hpp"

#include <gpubuf/gpubuf.hpp>

namespace bench {

inline constexpr uint32_t frame_width = 3840;
inline constexpr uint32_t frame_height = 2160;
inline constexpr uint32_t frame_bytes = frame_width * frame_height;

/// The sum of the pixels, and their sums weighted by x and by y.
inline constexpr unsigned moment_count = 3;

/// Where the blocks add up a frame's moments. The last of them writes each to `result`, plus 1 so
/// that it is not 0, and zeroes it in `sums` again.
struct Totals {
    uint64_t *sums;   // in device memory
    uint64_t *result; // in host memory
};

using Luma = gpubuf::Plane<const uint8_t>;

/// So that no launch has to load a kernel while another is waiting.
void load_centroid_kernels();

/// One of `launches` equal launches, which together cover the frame.
void add_rows(Totals totals, Luma luma, unsigned top, unsigned bottom, unsigned launches,
              Shape shape, cudaStream_t stream);

void follow_rows(Totals totals, Luma luma, const gpubuf_progress &progress, unsigned band_rows,
                 Shape shape, cudaStream_t stream);

/// The manual's kernel.
void launch_brightness(uint64_t *total, Luma luma, const gpubuf_progress &progress,
                       cudaStream_t stream);

/// The kernel of follow_rows(), on a count of bytes that it polls with no help from gpubuf.
void follow_word(Totals totals, Luma luma, const uint32_t *word, unsigned band_rows, Shape shape,
                 cudaStream_t stream);

} // namespace bench
