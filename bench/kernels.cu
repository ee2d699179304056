// SPDX-License-Identifier: MIT
#include "gpu.hpp"
#include "kernels.hpp"

namespace bench {
namespace {

__device__ size_t first_index() {
    return size_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

__device__ size_t index_step() {
    return size_t{gridDim.x} * blockDim.x;
}

__global__ void invert_kernel(uint4 *to, const uint4 *from, size_t count) {
#pragma unroll 1 // more reads in flight would only put off the first write
    for (size_t i = first_index(); i < count; i += index_step()) {
        const uint4 in = from[i];
        to[i] = make_uint4(~in.x, ~in.y, ~in.z, ~in.w);
    }
}

__device__ void add_to(uint32_t *sum, const uint4 *from, size_t count) {
    uint32_t mine = 0;
    for (size_t i = first_index(); i < count; i += index_step()) {
        const uint4 in = from[i];
        mine += in.x + in.y + in.z + in.w;
    }
    for (int lanes = warpSize / 2; lanes != 0; lanes /= 2) {
        mine += __shfl_down_sync(~0U, mine, lanes);
    }
    if (threadIdx.x % warpSize == 0) {
        atomicAdd(sum, mine);
    }
}

__global__ void add_kernel(uint32_t *sum, const uint4 *from, size_t count) {
    add_to(sum, from, count);
}

__global__ void answer_kernel(volatile uint64_t *result, Tally *tally, const uint4 *from,
                              size_t count) {
    add_to(&tally->sum, from, count);
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0 && atomicInc(&tally->blocks_done, gridDim.x - 1) == gridDim.x - 1) {
        *result = uint64_t{++tally->frames} << 32 | atomicAdd(&tally->sum, 0);
    }
}

// No more blocks than a small frame has work for.
unsigned blocks_for(size_t size) {
    return static_cast<unsigned>(
        std::clamp<size_t>(size / sizeof(uint4) / wide.threads, 1, wide.blocks));
}

__global__ void write_kernel(uint4 *to, size_t count, uint32_t seed) {
    for (size_t i = first_index(); i < count; i += index_step()) {
        const uint32_t word = (static_cast<uint32_t>(4 * i) + seed) * word_step;
        to[i] = make_uint4(word, word + word_step, word + 2 * word_step, word + 3 * word_step);
    }
}

__global__ void flag_kernel(uint64_t *flag) {
    *flag = 1;
}

__global__ void compare_kernel(uint64_t *flag, const uint4 *a, const uint4 *b, size_t count) {
    for (size_t i = first_index(); i < count; i += index_step()) {
        if (a[i].x != b[i].x || a[i].y != b[i].y || a[i].z != b[i].z || a[i].w != b[i].w) {
            *flag = 1;
        }
    }
}

} // namespace

void raise_flag(uint64_t *flag, cudaStream_t stream) {
    flag_kernel<<<1, 1, 0, stream>>>(flag);
    check(cudaGetLastError());
}

void flag_difference(uint64_t *flag, const uint8_t *a, const uint8_t *b, size_t size,
                     cudaStream_t stream) {
    compare_kernel<<<blocks_for(size), wide.threads, 0, stream>>>(
        flag, reinterpret_cast<const uint4 *>(a), reinterpret_cast<const uint4 *>(b),
        size / sizeof(uint4));
    check(cudaGetLastError());
}

void invert(uint8_t *to, const uint8_t *from, size_t size, Shape shape, cudaStream_t stream) {
    invert_kernel<<<shape.blocks, shape.threads, 0, stream>>>(
        reinterpret_cast<uint4 *>(to), reinterpret_cast<const uint4 *>(from), size / sizeof(uint4));
    check(cudaGetLastError());
}

void add_words(uint32_t *sum, const uint8_t *from, size_t size, cudaStream_t stream) {
    add_kernel<<<wide.blocks, wide.threads, 0, stream>>>(sum, reinterpret_cast<const uint4 *>(from),
                                                         size / sizeof(uint4));
    check(cudaGetLastError());
}

void answer(uint64_t *result, Tally *tally, const uint8_t *from, size_t size, cudaStream_t stream) {
    answer_kernel<<<blocks_for(size), wide.threads, 0, stream>>>(
        result, tally, reinterpret_cast<const uint4 *>(from), size / sizeof(uint4));
    check(cudaGetLastError());
}

void write_words(uint8_t *to, size_t size, uint32_t seed, cudaStream_t stream) {
    write_kernel<<<blocks_for(size), wide.threads, 0, stream>>>(reinterpret_cast<uint4 *>(to),
                                                                size / sizeof(uint4), seed);
    check(cudaGetLastError());
}

} // namespace bench
