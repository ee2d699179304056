// SPDX-License-Identifier: MIT
// The converter's kernel. `make ptx` compiles it into kernel_ptx.inc, which the library embeds.
#include "convert/tile.hpp"

#include <__clang_cuda_builtin_vars.h>

using namespace gpubuf::impl::convert;

extern "C" __attribute__((global, launch_bounds(block_threads))) void
gpubuf_convert(const Job job) {
    extern __attribute__((shared)) Chunk shared[];
    static __attribute__((shared)) uint64_t arrived;
    if (threadIdx.x == 0) {
        arrived = arrived_in(job); // it may be a read across the bus
    }
    const Tile tile = load_tile(job, blockIdx.x, threadIdx.x, reinterpret_cast<uint8_t *>(shared));
    __syncthreads();
    convert_tile(job, tile, threadIdx.x, arrived);
}
