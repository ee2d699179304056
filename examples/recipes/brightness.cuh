// SPDX-License-Identifier: MIT
// The manual's kernel, which the benchmark measures too.
#pragma once

#include <cub/block/block_reduce.cuh>
#include <gpubuf/device.cuh>

__global__ void brightness(gpubuf::Plane<const uint8_t> luma, gpubuf::Progress progress,
                           uint64_t *total) {
    unsigned sum = 0;
    if (!progress.for_each(luma, [&](uint8_t pixel, unsigned x, unsigned y) { sum += pixel; }))
        return; // some rows will never come
    const uint64_t all = cub::BlockReduce<uint64_t, 1024>{}.Sum(sum);
    if (threadIdx.x == 0)
        *total = all;
}
