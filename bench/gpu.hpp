// SPDX-License-Identifier: MIT
// CUDA as the peers use it, with RAII.
#pragma once

#include "measure.hpp"

#include <cuda.h>
#include <cuda_runtime.h>

#include <cstdint>
#include <memory>
#include <span>

namespace bench {

void check(cudaError_t result);
void check(CUresult result);

/// A driver call by its symbol, so that the program still starts where there is no driver.
void *driver_symbol(const char *name);
#define DRIVER(name) reinterpret_cast<decltype(&name)>(bench::driver_symbol(#name))

template <auto Destroy> struct Destroyer {
    void operator()(auto *handle) const noexcept { Destroy(handle); }
};

using Stream = std::unique_ptr<CUstream_st, Destroyer<cudaStreamDestroy>>;
using Event = std::unique_ptr<CUevent_st, Destroyer<cudaEventDestroy>>;
using DeviceMemory = std::unique_ptr<uint8_t, Destroyer<cudaFree>>;
using PinnedMemory = std::unique_ptr<uint8_t, Destroyer<cudaFreeHost>>;

Stream make_stream();
Event make_event();
DeviceMemory device_memory(size_t size);

/// From cuMemHostAlloc. Kernels use the same address.
PinnedMemory pinned_memory(size_t size);

/// The NUMA node that CUDA takes to be nearest the GPU.
int host_node();

/// Runs what `queue` puts on the stream, and returns the time until it is done.
template <class Queue> double seconds_on(const Stream &stream, Queue queue) {
    return seconds([&] {
        queue();
        check(cudaStreamSynchronize(stream.get()));
    });
}

void fill_random(std::span<uint8_t> bytes, uint64_t seed);

} // namespace bench
