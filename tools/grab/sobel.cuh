// SPDX-License-Identifier: MIT
// The 3x3 Sobel of 8-bit pixels, shaped for frames that lie in host memory.
#pragma once

#include <gpubuf/gpubuf.hpp>

#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>

namespace grab {

/// Loads the kernels on the current GPU, so that a failure or a delay comes before the first frame.
cudaError_t load_sobel();

/// Queues dst = min(255, |Gx| + |Gy|), with the border replicated. The frames must not overlap.
/// Fastest where the width, both pitches and both pointers are multiples of 16.
cudaError_t launch_sobel(const uint8_t *src, size_t src_pitch, uint8_t *dst, size_t dst_pitch,
                         int width, int height, cudaStream_t stream);

/// The same for two bytes a pixel, of which `luma_byte` is the luma: 0 in YUYV, and 1 in UYVY.
cudaError_t launch_sobel_packed(const uint8_t *src, size_t src_pitch, int luma_byte, uint8_t *dst,
                                size_t dst_pitch, int width, int height, cudaStream_t stream);

/// The same for a frame that is still arriving, in steps of `band_rows`. `src` has one or two bytes
/// a pixel, and the rows of `dst` are back to back. If the frame is cut short, so is `dst`.
cudaError_t launch_sobel_following(gpubuf::Plane<const uint8_t> src, int luma_byte,
                                   const gpubuf_progress &progress, int band_rows, uint8_t *dst,
                                   cudaStream_t stream);

} // namespace grab
