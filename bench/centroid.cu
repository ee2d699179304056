// SPDX-License-Identifier: MIT
#include "centroid.hpp"
#include "gpu.hpp"

#include "../examples/recipes/brightness.cuh"

namespace bench {
namespace {

constexpr unsigned row_chunks = frame_width / sizeof(uint4);
constexpr unsigned lanes = 32;

// A moment has at most 43 bits. The top 16 of its word count the blocks that have added to it.
constexpr unsigned count_shift = 48;

struct Moments {
    uint64_t of[moment_count]{};
};

__device__ uint32_t dot(uint32_t pixels, uint32_t weights, uint32_t sum) {
#if __CUDA_ARCH__ >= 610
    return __dp4a(pixels, weights, sum);
#else
    for (int shift = 0; shift < 32; shift += 8) {
        sum += (pixels >> shift & 255) * (weights >> shift & 255);
    }
    return sum;
#endif
}

__device__ void add_chunk(Moments &moments, uint4 chunk, unsigned index) {
    constexpr uint32_t ones = 0x01010101;
    const uint32_t mass =
        dot(chunk.x, ones, dot(chunk.y, ones, dot(chunk.z, ones, dot(chunk.w, ones, 0))));
    const uint32_t within =
        dot(chunk.x, 0x03020100,
            dot(chunk.y, 0x07060504, dot(chunk.z, 0x0b0a0908, dot(chunk.w, 0x0f0e0d0c, 0))));
    moments.of[0] += mass;
    moments.of[1] += mass * (index % row_chunks * 16) + within;
    moments.of[2] += mass * (index / row_chunks);
}

struct PlainLoad {
    __device__ uint4 operator()(const uint4 *chunk) const { return *chunk; }
};

struct UncachedLoad {
    __device__ uint4 operator()(const uint4 *chunk) const { return __ldcv(chunk); }
};

// Two loads at a time, so that one block can fetch a band in one trip across the bus.
template <class Load>
__device__ void add_band(Moments &moments, Luma luma, unsigned top, unsigned bottom) {
    const auto *chunks = reinterpret_cast<const uint4 *>(luma.data);
    const unsigned step = gridDim.x * blockDim.x;
    const unsigned end = bottom * row_chunks;
    for (unsigned i = top * row_chunks + blockIdx.x * blockDim.x + threadIdx.x; i < end;
         i += 2 * step) {
        const uint4 first = Load{}(chunks + i);
        const uint4 second = i + step < end ? Load{}(chunks + i + step) : uint4{};
        add_chunk(moments, first, i);
        add_chunk(moments, second, i + step);
    }
}

__device__ uint64_t warp_sum(uint64_t value) {
#if __CUDA_ARCH__ >= 800
    const auto high = static_cast<uint32_t>(value >> 24);
    const auto low = static_cast<uint32_t>(value & 0xffffff);
    return (uint64_t{__reduce_add_sync(~0U, high)} << 24) + __reduce_add_sync(~0U, low);
#else
    for (unsigned distance = lanes / 2; distance != 0; distance /= 2) {
        value += __shfl_xor_sync(~0U, value, distance);
    }
    return value;
#endif
}

// `blocks` is how many call this for one frame. Each needs at least three warps.
__device__ void finish(Totals totals, const Moments &moments, unsigned blocks) {
    __shared__ uint64_t of_warps[moment_count][lanes];
    const unsigned warp = threadIdx.x / lanes;
    const unsigned lane = threadIdx.x % lanes;
    for (unsigned moment = 0; moment < moment_count; ++moment) {
        const uint64_t sum = warp_sum(moments.of[moment]);
        if (lane == 0) {
            of_warps[moment][warp] = sum;
        }
    }
    __syncthreads();
    if (warp >= moment_count) {
        return;
    }
    uint64_t sum = warp_sum(lane < blockDim.x / lanes ? of_warps[warp][lane] : 0);
    if (lane != 0) {
        return;
    }
    if (blocks > 1) {
        sum += 1ULL << count_shift;
        sum += atomicAdd(reinterpret_cast<unsigned long long *>(&totals.sums[warp]), sum);
        if (sum >> count_shift != blocks) {
            return;
        }
        totals.sums[warp] = 0;
    }
    static_cast<volatile uint64_t *>(totals.result)[warp] = sum % (1ULL << count_shift) + 1;
}

__global__ void __launch_bounds__(1024)
    rows_kernel(Totals totals, Luma luma, unsigned top, unsigned bottom, unsigned launches) {
    Moments moments;
    add_band<PlainLoad>(moments, luma, top, bottom);
    finish(totals, moments, launches * gridDim.x);
}

// What a program would write for itself.
struct BareProgress {
    __device__ bool wait_rows(Luma luma, unsigned rows) const {
        constexpr unsigned most_polls = 10'000'000; // about ten seconds
        for (unsigned polls = 0; threadIdx.x == 0 && *word < rows * luma.pitch;) {
            if (++polls == most_polls) {
                __trap();
            }
        }
        __syncthreads();
        return true;
    }

    const volatile uint32_t *word;
};

template <class Progress, class Load>
__global__ void __launch_bounds__(1024)
    following_kernel(Totals totals, Luma luma, Progress progress, unsigned band_rows) {
    Moments moments;
    for (unsigned row = 0; row < luma.height; row += band_rows) {
        if (!progress.wait_rows(luma, row + band_rows)) {
            return;
        }
        add_band<Load>(moments, luma, row, row + band_rows);
    }
    finish(totals, moments, gridDim.x);
}

} // namespace

void load_centroid_kernels() {
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, rows_kernel));
    check(cudaFuncGetAttributes(&attributes, brightness));
    check(cudaFuncGetAttributes(&attributes, following_kernel<gpubuf::Progress, PlainLoad>));
    check(cudaFuncGetAttributes(&attributes, following_kernel<BareProgress, UncachedLoad>));
}

void add_rows(Totals totals, Luma luma, unsigned top, unsigned bottom, unsigned launches,
              Shape shape, cudaStream_t stream) {
    rows_kernel<<<shape.blocks, shape.threads, 0, stream>>>(totals, luma, top, bottom, launches);
    check(cudaGetLastError());
}

void follow_rows(Totals totals, Luma luma, const gpubuf_progress &progress, unsigned band_rows,
                 Shape shape, cudaStream_t stream) {
    following_kernel<gpubuf::Progress, PlainLoad>
        <<<shape.blocks, shape.threads, 0, stream>>>(totals, luma, progress, band_rows);
    check(cudaGetLastError());
}

void launch_brightness(uint64_t *total, Luma luma, const gpubuf_progress &progress,
                       cudaStream_t stream) {
    brightness<<<1, 1024, 0, stream>>>(luma, progress, total);
    check(cudaGetLastError());
}

void follow_word(Totals totals, Luma luma, const uint32_t *word, unsigned band_rows, Shape shape,
                 cudaStream_t stream) {
    following_kernel<BareProgress, UncachedLoad>
        <<<shape.blocks, shape.threads, 0, stream>>>(totals, luma, BareProgress{word}, band_rows);
    check(cudaGetLastError());
}

} // namespace bench
