// SPDX-License-Identifier: MIT
// The converter's kernels. `make ptx` compiles each into a file that the library embeds.
#include "convert/tile.hpp"

#include <__clang_cuda_builtin_vars.h>

#define __device__ __attribute__((device))
#include <gpubuf/cxx/poller.cuh>

using namespace gpubuf::impl::convert;

namespace {

struct Block {
    template <class Step> __device__ __attribute__((always_inline)) void each(Step step) {
        step(thread);
        __syncthreads();
    }

    template <class Test> __device__ __attribute__((always_inline)) int count(Test test) {
        return __nvvm_bar0_popc(test(thread));
    }

    __device__ __attribute__((always_inline)) uint64_t wait(uint64_t bytes) {
        return poller.poll(bytes, gridDim.x == 1);
    }

    Thread thread;
    gpubuf::detail::Poller poller;
};

__attribute__((shared)) Shared shared;

__device__ __attribute__((always_inline)) void share(const Job &job) {
    using Word = uint32_t __attribute__((may_alias));
    static_assert(sizeof job / sizeof(Word) <= block_threads);
    if (threadIdx.x < sizeof job / sizeof(Word)) {
        reinterpret_cast<Word *>(&shared.job)[threadIdx.x] =
            reinterpret_cast<const Word *>(&job)[threadIdx.x];
    }
    __syncthreads();
}

} // namespace

#ifdef GPUBUF_FOLLOWING

// Few blocks take the tiles in turn, so that other streams keep most of the GPU.
extern "C" __attribute__((global, launch_bounds(block_threads))) void gpubuf_follow(const Job job) {
    share(job);
    Block block{{static_cast<int>(threadIdx.x)}, {job.progress}};
    GPUBUF_ROLLED
    for (int tile = blockIdx.x; tile < tile_count(job); tile += gridDim.x) {
        convert_tile<true>(block, shared, tile, 0);
    }
}

#else

// Three blocks on a multiprocessor were faster than two, or four with fewer registers.
extern "C" __attribute__((global, launch_bounds(block_threads, 3))) void
gpubuf_convert(const Job job) {
    share(job);
    Block block{{static_cast<int>(threadIdx.x)}, {}};
    convert_tile<false>(block, shared, blockIdx.x, blockIdx.y);
}

#endif
