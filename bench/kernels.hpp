// SPDX-License-Identifier: MIT
// The kernels that gpubuf and its peers both run. Sizes and addresses are multiples of 16.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <string>
#include <vector>

namespace bench {

struct Shape {
    unsigned blocks;
    unsigned threads;

    [[nodiscard]] std::string name() const {
        return std::to_string(blocks) + "x" + std::to_string(threads);
    }
};

/// Enough to fill any GPU: for device memory, and for one direction of the bus.
inline constexpr Shape wide{1024, 256};

/// What is worth trying for a kernel that both reads and writes host memory.
inline const std::vector<Shape> in_place_shapes{{12, 512}, {16, 512}, {24, 512}, {32, 256},
                                                {48, 256}, {48, 128}, {64, 128}, {80, 128},
                                                {96, 64},  {128, 64}, wide};

void invert(uint8_t *to, const uint8_t *from, size_t size, Shape shape, cudaStream_t stream);

/// Adds the sum of the 32-bit words to `*sum`.
void add_words(uint32_t *sum, const uint8_t *from, size_t size, cudaStream_t stream);

/// What answer() keeps in device memory between frames. Zeros are the start.
struct Tally {
    uint32_t sum;
    uint32_t blocks_done;
    uint32_t frames;
};

/// Adds a frame to the tally, and then writes frames << 32 | sum to `*result`, in the same kernel.
void answer(uint64_t *result, Tally *tally, const uint8_t *from, size_t size, cudaStream_t stream);

/// One thread sets `*flag` to 1.
void raise_flag(uint64_t *flag, cudaStream_t stream);

/// Sets `*flag` to 1 if the bytes differ.
void flag_difference(uint64_t *flag, const uint8_t *a, const uint8_t *b, size_t size,
                     cudaStream_t stream);

/// Sets 32-bit word n to (n + seed) * `word_step`.
void write_words(uint8_t *to, size_t size, uint32_t seed, cudaStream_t stream);
inline constexpr uint32_t word_step = 0x9e3779b1;

} // namespace bench
