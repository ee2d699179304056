// SPDX-License-Identifier: MIT
#include "app.hpp"

#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

namespace {

__device__ uint64_t now_ns() {
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

__global__ void work_kernel(app::Work work) {
    const uint64_t limit = now_ns() + 60'000'000'000;
    while (work.gate != nullptr && *static_cast<const volatile uint32_t *>(work.gate) == 0) {
        if (now_ns() > limit) {
            __trap();
        }
    }
    for (const uint64_t until = now_ns() + work.delay_ns; now_ns() < until;) {
    }
    if (work.trap != 0) {
        __trap();
    }
    const auto *from = static_cast<const volatile uint8_t *>(work.from);
    for (uint64_t i = threadIdx.x; i < work.size; i += blockDim.x) {
        static_cast<uint8_t *>(work.to)[i] = from[i] + work.addend;
    }
}

void check(cudaError_t result) {
    if (result != cudaSuccess) {
        throw std::runtime_error{std::string{"the CUDA runtime gave "} + cudaGetErrorName(result)};
    }
}

} // namespace

void app::use_gpu(int gpu) {
    check(cudaSetDevice(gpu));
    cudaFuncAttributes attributes; // loads the kernel, which later could wait for a running one
    check(cudaFuncGetAttributes(&attributes, work_kernel));
}

gpubuf_stream app::make_stream() {
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

void app::destroy_stream(gpubuf_stream stream) {
    check(cudaStreamDestroy(stream));
}

void app::launch(gpubuf_stream stream, const Work &work) {
    work_kernel<<<1, 1024, 0, stream>>>(work);
    check(cudaGetLastError());
}

int app::finish(gpubuf_stream stream) {
    return cudaStreamSynchronize(stream);
}

void app::record_event() {
    cudaEvent_t event = nullptr;
    check(cudaEventCreate(&event));
    check(cudaEventRecord(event));
}

void app::reset_gpu(int gpu) {
    check(cudaSetDevice(gpu));
    check(cudaDeviceReset());
}

void app::begin_capture(gpubuf_stream stream) {
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
}

bool app::end_capture(gpubuf_stream stream) {
    cudaGraph_t graph = nullptr;
    return cudaStreamEndCapture(stream, &graph) == cudaSuccess;
}
