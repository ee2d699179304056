// SPDX-License-Identifier: MIT
// For a kernel that follows a frame while it is still arriving.
//
//   __global__ void inspect(gpubuf::Plane<const uint8_t> luma, gpubuf::Progress progress) {
//       bool whole = progress.for_each(luma, [&](uint8_t pixel, unsigned x, unsigned y) { ... });
//   }
//   inspect<<<1, 1024, 0, stream>>>(frame.on(stream).plane(0), frame.progress(stream));
//
// A kernel can also call wait_rows(), and read those rows itself. Do not do that with __ldg() or
// through a __restrict__ pointer. Both tell the compiler that the memory does not change while the
// kernel runs.
#pragma once

#include <gpubuf/cxx/poller.cuh>
#include <gpubuf/gpubuf.hpp>

namespace gpubuf {

/// Every thread of a block must make the same calls, as with __syncthreads(). Blocks learn of new
/// bytes at different times, so divide the work among them by position.
class Progress {
public:
    /// From Frame::progress() or gpubuf_reader_progress().
    __host__ __device__ Progress(const gpubuf_progress &state) : poller_{state} {}

    /// Waits until the frame's first `bytes` bytes are final. False if they never will be.
    [[nodiscard]] __device__ bool wait(uint64_t bytes) const {
        return __syncthreads_or(rank_in_block() == 0 && poll(bytes) >= bytes) != 0;
    }

    /// The same for the first `rows` rows of one of its planes, or all of them if it has fewer.
    template <class T>
    [[nodiscard]] __device__ bool wait_rows(const Plane<T> &plane, unsigned rows) const {
        rows = min(rows, plane.height);
        return wait(rows == 0 ? 0 : end_of_row(plane, rows - 1));
    }

    /// Calls visit(value, x, y) for each value of a plane, on some thread of the grid, as soon as
    /// its row has arrived. `x` counts the row's values, so it is the column times the plane's
    /// channels, plus the channel. Returns false, having left rows out, if they never come.
    template <class T, class Visit>
    [[nodiscard]] __device__ bool for_each(const Plane<T> &plane, Visit visit) const {
        static_assert(sizeof(uint4) % sizeof(T) == 0);
        const unsigned block_size = blockDim.x * blockDim.y * blockDim.z;
        const unsigned block = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
        const Chunks<T> chunks{plane, gridDim.x * gridDim.y * gridDim.z * block_size};
        auto next = chunks.place_of(block * block_size + rank_in_block());
        for (unsigned rows = 0; rows < plane.height;) {
            const unsigned before = rows;
            if ((rows = rows_after(plane, rows)) == before) {
                return false;
            }
            // Two loads at a time, so that one block fetches a band in one trip across the bus.
            while (next.y < rows) {
                const auto first = chunks.load(next);
                next = chunks.after(next);
                const bool has_second = next.y < rows;
                const auto second = has_second ? chunks.load(next) : decltype(first){};
                chunks.visit(first, visit);
                if (has_second) {
                    chunks.visit(second, visit);
                    next = chunks.after(next);
                }
            }
        }
        return true;
    }

private:
    // A plane as aligned 16-byte pieces. Those at the ends of a row may have other bytes too.
    template <class T> struct Chunks {
        static constexpr int size = sizeof(uint4);
        static constexpr int count = size / sizeof(T);

        struct Place {
            unsigned column;
            unsigned y;
        };

        struct Chunk {
            uint4 bytes;
            int x; // of its first value, so negative if that is before the row
            unsigned y;
        };

        __device__ Chunks(const Plane<T> &plane, unsigned threads)
            : start{reinterpret_cast<uintptr_t>(plane.data)}, pitch{plane.pitch},
              values{static_cast<int>(row_size(plane) / sizeof(T))},
              per_row{(row_size(plane) + size - 1) / size + ((start | pitch) % size != 0)},
              step{place_of(threads)} {}

        __device__ Place place_of(unsigned index) const {
            return {index % per_row, index / per_row};
        }

        /// The same thread's next one.
        __device__ Place after(Place place) const {
            const bool wraps = place.column + step.column >= per_row;
            return {place.column + step.column - (wraps ? per_row : 0), place.y + step.y + wraps};
        }

        __device__ Chunk load(Place place) const {
            const auto [column, y] = place;
            const uintptr_t row = start + uintptr_t{pitch} * y;
            const int offset = static_cast<int>(column * size - row % size);
            const int x = offset / static_cast<int>(sizeof(T));
            return {x < values ? *reinterpret_cast<const uint4 *>(row + offset) : uint4{}, x, y};
        }

        template <class Visit> __device__ void visit(const Chunk &chunk, Visit &visit) const {
            std::remove_const_t<T> all[count];
            memcpy(all, &chunk.bytes, size);
            if (chunk.x >= 0 && chunk.x + count <= values) {
#pragma unroll
                for (int i = 0; i < count; ++i) {
                    visit(all[i], static_cast<unsigned>(chunk.x + i), chunk.y);
                }
                return;
            }
#pragma unroll
            for (int i = 0; i < count; ++i) {
                if (chunk.x + i >= 0 && chunk.x + i < values) {
                    visit(all[i], static_cast<unsigned>(chunk.x + i), chunk.y);
                }
            }
        }

        uintptr_t start;
        unsigned pitch;
        int values; // in a row
        unsigned per_row;
        Place step;
    };

    __device__ static unsigned rank_in_block() {
        return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
    }

    template <class T> __device__ static unsigned row_size(const Plane<T> &plane) {
        return plane.width * plane.channels * plane.channel_size;
    }

    template <class T> __device__ uint64_t end_of_row(const Plane<T> &plane, unsigned row) const {
        const uint64_t start = reinterpret_cast<uintptr_t>(plane.data) -
                               reinterpret_cast<uintptr_t>(poller_.state.data);
        return start + uint64_t{row} * plane.pitch + row_size(plane);
    }

    __device__ uint64_t poll(uint64_t bytes) const {
        return poller_.poll(bytes, gridDim.x * gridDim.y * gridDim.z == 1);
    }

    // Waits for one row more than `rows`, and returns how many there are then.
    template <class T> __device__ unsigned rows_after(const Plane<T> &plane, unsigned rows) const {
        __shared__ unsigned known;
        __syncthreads(); // every thread has read the last count
        if (rank_in_block() == 0) {
            const uint64_t needed = end_of_row(plane, rows);
            const uint64_t arrived = poll(needed);
            known = arrived < needed ? rows
                    : arrived >= end_of_row(plane, plane.height - 1)
                        ? plane.height
                        : rows + 1 + static_cast<unsigned>(arrived - needed) / plane.pitch;
        }
        __syncthreads();
        return known;
    }

    mutable detail::Poller poller_; // only the polling thread's copy changes
};

} // namespace gpubuf
