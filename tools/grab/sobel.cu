// SPDX-License-Identifier: MIT
// The bus is the limit here, not arithmetic. So the main kernel reads each byte once, 16 at a
// time, and keeps only enough reads in flight to fill the bus: with more, all the reading happens
// before any of the writing, and the two directions stop overlapping.
#include "sobel.cuh"

#include <gpubuf/device.cuh>

namespace grab {
namespace {

constexpr int stream_blocks = 32;
constexpr int stream_threads = 256;
constexpr int chunk_pixels = sizeof(uint4);
constexpr int ring_chunks = 2048;
constexpr int warp_threads = 32;
constexpr int following_blocks = 4;
constexpr int following_threads = 576; // 9 rows of 4K, the most that a band of 8 ends, in one step

struct Frames {
    const uint8_t *src;
    size_t src_pitch;
    uint8_t *dst;
    size_t dst_pitch;
    int width;
    int height;
    int luma_byte; // of a pixel that has two
};

constexpr int divide_up(int value, int divisor) {
    return (value + divisor - 1) / divisor;
}

// Two columns of a 3-row window, one in each 16-bit half. Neither half ever goes negative or
// carries, so plain 32-bit arithmetic works on both.
struct Columns {
    uint32_t sum;   // above + 2 * middle + below
    uint32_t slope; // below - above + 255
};

constexpr uint32_t both_255 = 0x00ff00ff;

// From bytes 0 and 2 of each word.
__device__ Columns columns(uint32_t above, uint32_t middle, uint32_t below) {
    above &= both_255;
    middle &= both_255;
    below &= both_255;
    return {above + 2 * middle + below, below + both_255 - above};
}

// The high column of `first`, then the low column of `second`.
__device__ Columns straddle(Columns first, Columns second) {
    return {__funnelshift_r(first.sum, second.sum, 16),
            __funnelshift_r(first.slope, second.slope, 16)};
}

__device__ uint32_t edge_pair(Columns left, Columns centre, Columns right) {
    const uint32_t gx = __vabsdiffu2(right.sum, left.sum);
    const uint32_t gy = __vabsdiffu2(left.slope + 2 * centre.slope + right.slope, 4 * both_255);
    return __vminu2(gx + gy, both_255);
}

// One row of a chunk. Only the last byte of words[0] and the first of words[5] matter.
struct Strip {
    uint32_t words[6];
};

__device__ Strip read_strip(const uint4 *ring, unsigned index, bool first, bool last) {
    const uint4 chunk = ring[index % ring_chunks];
    const uint32_t before = first ? chunk.x << 24 : ring[(index - 1) % ring_chunks].w;
    const uint32_t after = last ? chunk.w >> 24 : ring[(index + 1) % ring_chunks].x;
    return {{before, chunk.x, chunk.y, chunk.z, chunk.w, after}};
}

__device__ uint4 edge_chunk(const Strip &above, const Strip &middle, const Strip &below) {
    Columns even[6];
    Columns odd[6];
#pragma unroll
    for (int i = 0; i < 6; ++i) {
        even[i] = columns(above.words[i], middle.words[i], below.words[i]);
        odd[i] = columns(above.words[i] >> 8, middle.words[i] >> 8, below.words[i] >> 8);
    }
    const auto word = [&](int i) {
        return edge_pair(straddle(odd[i - 1], odd[i]), even[i], odd[i]) |
               edge_pair(even[i], odd[i], straddle(even[i], even[i + 1])) << 8;
    };
    return make_uint4(word(1), word(2), word(3), word(4));
}

// A chunk of pixels of `Step` bytes each, as it crosses the bus.
template <int Step> struct Fetched { uint4 parts[Step]; };

__device__ uint4 luma_of(const Fetched<1> &fetched, int /*luma_byte*/) {
    return fetched.parts[0];
}

__device__ uint4 luma_of(const Fetched<2> &fetched, int luma_byte) {
    const unsigned pick = luma_byte == 0 ? 0x6420 : 0x7531;
    const uint4 low = fetched.parts[0];
    const uint4 high = fetched.parts[1];
    return make_uint4(__byte_perm(low.x, low.y, pick), __byte_perm(low.z, low.w, pick),
                      __byte_perm(high.x, high.y, pick), __byte_perm(high.z, high.w, pick));
}

// Each block takes a band of rows, with one more row above and below, as one sequence of chunks.
// A step moves one chunk for each thread into the ring, and writes the results that lie `lag`
// chunks behind: result n needs chunks n - 1 to n + 2 * row_chunks + 1.
template <int Step>
__global__ void __launch_bounds__(stream_threads)
    sobel_streaming(Frames frames, int band_rows, int lag) {
    __shared__ uint4 ring[ring_chunks];

    const int thread = static_cast<int>(threadIdx.x);
    const int top = static_cast<int>(blockIdx.x) * band_rows;
    const int row_chunks = frames.width / chunk_pixels;
    const int results = min(band_rows, frames.height - top) * row_chunks;

    const auto fetch = [&](int index) {
        if (index >= results + 2 * row_chunks) {
            return Fetched<Step>{};
        }
        const int y = min(max(top - 1 + index / row_chunks, 0), frames.height - 1);
        const auto *row =
            reinterpret_cast<const Fetched<Step> *>(frames.src + y * frames.src_pitch);
        return row[index % row_chunks];
    };

    Fetched<Step> fetched = fetch(thread);
    for (int base = 0; base < results + lag; base += stream_threads) {
        const int index = base + thread;
        ring[index % ring_chunks] = luma_of(fetched, frames.luma_byte);
        fetched = fetch(index + stream_threads); // crosses the bus while this step computes
        __syncthreads();

        const int result = index - lag;
        if (result >= 0 && result < results) {
            const int x = result % row_chunks;
            const auto strip = [&](int row) {
                return read_strip(ring, result + row * row_chunks, x == 0, x == row_chunks - 1);
            };
            const int y = top + result / row_chunks;
            auto *row = reinterpret_cast<uint4 *>(frames.dst + y * frames.dst_pitch);
            row[x] = edge_chunk(strip(0), strip(1), strip(2));
        }
    }
}

// For any frame. Each thread walks down one column, and leaves sharing its neighbours to the cache.
template <int Step> __global__ void sobel_plain(Frames frames, int band_rows) {
    const int x = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
    if (x >= frames.width) {
        return;
    }
    struct Row {
        int sum;
        int slope;
    };
    const auto read_row = [&](int y) {
        const uint8_t *row = frames.src + min(max(y, 0), frames.height - 1) * frames.src_pitch;
        const auto luma = [&](int column) -> int { return row[column * Step + frames.luma_byte]; };
        const int left = luma(max(x - 1, 0));
        const int right = luma(min(x + 1, frames.width - 1));
        return Row{left + 2 * luma(x) + right, right - left};
    };

    const int top = static_cast<int>(blockIdx.y) * band_rows;
    const int bottom = min(top + band_rows, frames.height);
    Row above = read_row(top - 1);
    Row middle = read_row(top);
    for (int y = top; y < bottom; ++y) {
        const Row below = read_row(y + 1);
        const int gx = above.slope + 2 * middle.slope + below.slope;
        const int gy = below.sum - above.sum;
        frames.dst[y * frames.dst_pitch + x] = static_cast<uint8_t>(min(abs(gx) + abs(gy), 255));
        above = middle;
        middle = below;
    }
}

template <int Step> __device__ uint32_t luma_at(const Frames &frames, int x, int y) {
    const uint8_t *row = frames.src + min(max(y, 0), frames.height - 1) * frames.src_pitch;
    return row[min(max(x, 0), frames.width - 1) * Step + frames.luma_byte];
}

template <int Step> __device__ void filter_pixel(const Frames &frames, int x, int y) {
    const auto at = [&](int right, int down) -> int {
        return luma_at<Step>(frames, x + right, y + down);
    };
    const int gx = at(1, -1) + 2 * at(1, 0) + at(1, 1) - at(-1, -1) - 2 * at(-1, 0) - at(-1, 1);
    const int gy = at(-1, 1) + 2 * at(0, 1) + at(1, 1) - at(-1, -1) - 2 * at(0, -1) - at(1, -1);
    frames.dst[y * frames.dst_pitch + x] = static_cast<uint8_t>(min(abs(gx) + abs(gy), 255));
}

template <int Step> __device__ void filter_chunk(const Frames &frames, int chunk, int y) {
    const int x = chunk * chunk_pixels;
    const auto strip = [&](int row) {
        const uint8_t *start = frames.src + min(max(row, 0), frames.height - 1) * frames.src_pitch;
        const Fetched<Step> fetched = reinterpret_cast<const Fetched<Step> *>(start)[chunk];
        const uint4 luma = luma_of(fetched, frames.luma_byte);
        return Strip{{luma_at<Step>(frames, x - 1, row) << 24, luma.x, luma.y, luma.z, luma.w,
                      luma_at<Step>(frames, x + chunk_pixels, row)}};
    };
    reinterpret_cast<uint4 *>(frames.dst + y * frames.dst_pitch)[chunk] =
        edge_chunk(strip(y - 1), strip(y), strip(y + 1));
}

// A row of results needs the row below it, so the results lag the frame by one row until its end.
// The sensor sets the pace here, so the kernel reads a byte again rather than keep it.
template <int Step>
__global__ void __launch_bounds__(following_threads)
    sobel_following(Frames frames, gpubuf::Plane<const uint8_t> plane, gpubuf::Progress progress,
                    int band_rows, bool by_chunks) {
    const int units = by_chunks ? frames.width / chunk_pixels : frames.width;
    const int first = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
    for (int top = 0, arrived = band_rows; top < frames.height; arrived += band_rows) {
        if (!progress.wait_rows(plane, arrived)) {
            return;
        }
        const int bottom = arrived < frames.height ? arrived - 1 : frames.height;
        for (int i = first; i < (bottom - top) * units; i += following_blocks * following_threads) {
            by_chunks ? filter_chunk<Step>(frames, i % units, top + i / units)
                      : filter_pixel<Step>(frames, i % units, top + i / units);
        }
        top = bottom;
    }
}

bool is_whole_chunks(const Frames &frames) {
    const auto bits = reinterpret_cast<uintptr_t>(frames.src) | frames.src_pitch |
                      reinterpret_cast<uintptr_t>(frames.dst) | frames.dst_pitch |
                      static_cast<size_t>(frames.width);
    return bits % chunk_pixels == 0;
}

template <int Step> cudaError_t load() {
    cudaFuncAttributes attributes{};
    cudaFuncGetAttributes(&attributes, sobel_streaming<Step>);
    cudaFuncGetAttributes(&attributes, sobel_plain<Step>);
    cudaFuncGetAttributes(&attributes, sobel_following<Step>);
    return cudaGetLastError();
}

template <int Step> cudaError_t launch(const Frames &frames, cudaStream_t stream) {
    const int width = frames.width;
    const int height = frames.height;
    if (width <= 0 || height <= 0 || frames.src_pitch < static_cast<size_t>(width) * Step ||
        frames.dst_pitch < static_cast<size_t>(width) || frames.luma_byte < 0 ||
        frames.luma_byte >= Step) {
        return cudaErrorInvalidValue;
    }
    const int band_rows = divide_up(height, stream_blocks);
    const int bands = divide_up(height, band_rows);

    // Whole warps, so that a warp's writes start on a cache line wherever its reads do.
    const int lag = divide_up(2 * (width / chunk_pixels) + 1, warp_threads) * warp_threads;
    // A step has one barrier, so a fast warp stores the next step's chunk while a slow one still
    // reads the oldest of this step.
    const bool fits_ring = 1 + lag + 2 * stream_threads <= ring_chunks;

    if (is_whole_chunks(frames) && fits_ring) {
        sobel_streaming<Step><<<bands, stream_threads, 0, stream>>>(frames, band_rows, lag);
    } else {
        constexpr int threads = 256;
        const dim3 grid(divide_up(width, threads), bands);
        sobel_plain<Step><<<grid, threads, 0, stream>>>(frames, band_rows);
    }
    return cudaGetLastError();
}

} // namespace

cudaError_t load_sobel() {
    const cudaError_t status = load<1>();
    return status != cudaSuccess ? status : load<2>();
}

cudaError_t launch_sobel(const uint8_t *src, size_t src_pitch, uint8_t *dst, size_t dst_pitch,
                         int width, int height, cudaStream_t stream) {
    return launch<1>({src, src_pitch, dst, dst_pitch, width, height, 0}, stream);
}

cudaError_t launch_sobel_packed(const uint8_t *src, size_t src_pitch, int luma_byte, uint8_t *dst,
                                size_t dst_pitch, int width, int height, cudaStream_t stream) {
    return launch<2>({src, src_pitch, dst, dst_pitch, width, height, luma_byte}, stream);
}

cudaError_t launch_sobel_following(gpubuf::Plane<const uint8_t> src, int luma_byte,
                                   const gpubuf_progress &progress, int band_rows, uint8_t *dst,
                                   cudaStream_t stream) {
    const int step = src.channels * src.channel_size;
    if (step < 1 || step > 2 || luma_byte < 0 || luma_byte >= step || band_rows < 1) {
        return cudaErrorInvalidValue;
    }
    const Frames frames{src.data,
                        src.pitch,
                        dst,
                        src.width,
                        static_cast<int>(src.width),
                        static_cast<int>(src.height),
                        luma_byte};
    const auto kernel = step == 1 ? sobel_following<1> : sobel_following<2>;
    kernel<<<following_blocks, following_threads, 0, stream>>>(frames, src, progress, band_rows,
                                                               is_whole_chunks(frames));
    return cudaGetLastError();
}

} // namespace grab
