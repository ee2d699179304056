// SPDX-License-Identifier: MIT
#include "gpu.hpp"

#include "parts.hpp"

#include <cstring>
#include <random>

#include <dlfcn.h>

namespace bench {

void check(cudaError_t result) {
    if (result != cudaSuccess) {
        throw std::runtime_error{std::string{"CUDA failed: "} + cudaGetErrorString(result)};
    }
}

void check(CUresult result) {
    if (result != CUDA_SUCCESS) {
        throw std::runtime_error{"the CUDA driver failed with error " + std::to_string(result)};
    }
}

void *driver_symbol(const char *name) {
    static void *const driver = dlopen("libcuda.so.1", RTLD_NOW);
    void *symbol = driver != nullptr ? dlsym(driver, name) : nullptr;
    if (symbol == nullptr) {
        throw std::runtime_error{std::string{"the CUDA driver lacks "} + name};
    }
    return symbol;
}

Stream make_stream() {
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return Stream{stream};
}

Event make_event() {
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    return Event{event};
}

DeviceMemory device_memory(size_t size) {
    uint8_t *memory = nullptr;
    check(cudaMalloc(&memory, size));
    return DeviceMemory{memory};
}

PinnedMemory pinned_memory(size_t size) {
    void *memory = nullptr;
    check(DRIVER(cuMemHostAlloc)(&memory, size, CU_MEMHOSTALLOC_DEVICEMAP));
    return PinnedMemory{static_cast<uint8_t *>(memory)};
}

int host_node() {
    int node = 0;
    check(cudaDeviceGetAttribute(&node, cudaDevAttrHostNumaId, 0));
    return std::max(node, 0);
}

void fill_random(std::span<uint8_t> bytes, uint64_t seed) {
    std::mt19937_64 random{seed};
    for (size_t at = 0; at < bytes.size(); at += sizeof(uint64_t)) {
        const uint64_t word = random();
        std::memcpy(&bytes[at], &word, std::min(sizeof word, bytes.size() - at));
    }
}

void describe_gpu(Report &report) {
    check(cudaSetDevice(0));
    cudaDeviceProp gpu{};
    check(cudaGetDeviceProperties(&gpu, 0));
    int version = 0;
    check(cudaDriverGetVersion(&version));
    report.machine["gpu"] = std::string{gpu.name} + ", driver for CUDA " +
                            std::to_string(version / 1000) + "." +
                            std::to_string(version % 1000 / 10);
}

} // namespace bench
