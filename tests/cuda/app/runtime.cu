// SPDX-License-Identifier: MIT
#include "app.hpp"

#include <gpubuf/device.cuh>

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

__global__ void follow_kernel(gpubuf::Progress progress, const uint8_t *from, uint32_t size,
                              uint32_t band, uint8_t *to, uint32_t *outcome) {
    for (uint32_t done = 0; done < size; done += band) {
        if (!progress.wait(min(done + band, size))) {
            *outcome = 2;
            return;
        }
        for (uint32_t i = done + threadIdx.x; i < min(done + 2 * band, size); i += blockDim.x) {
            if (i / 7 % gridDim.x == blockIdx.x) {
                to[i] = from[i];
            }
        }
    }
    *outcome = 1;
}

__global__ void visit_kernel(gpubuf::Progress progress, gpubuf::Plane<const uint16_t> plane,
                             uint32_t *sums, uint32_t *outcome) {
    const bool whole = progress.for_each(plane, [&](uint16_t value, unsigned x, unsigned y) {
        atomicAdd(&sums[y * plane.width + x], value);
    });
    *outcome = whole ? 1 : 2;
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
    check(cudaFuncGetAttributes(&attributes, follow_kernel));
    check(cudaFuncGetAttributes(&attributes, visit_kernel));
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

bool app::can_follow() {
    return true;
}

void app::follow(gpubuf_stream stream, const gpubuf_progress &progress, uint32_t size,
                 uint32_t band, unsigned blocks, void *to, uint32_t *outcome) {
    follow_kernel<<<blocks, 256, 0, stream>>>(progress, static_cast<const uint8_t *>(progress.data),
                                              size, band, static_cast<uint8_t *>(to), outcome);
    check(cudaGetLastError());
}

void app::visit(gpubuf_stream stream, const gpubuf_progress &progress, const gpubuf_plane &plane,
                unsigned blocks, uint32_t *sums, uint32_t *outcome) {
    const gpubuf::Plane<const uint16_t> view{static_cast<const uint16_t *>(progress.data),
                                             plane.width,
                                             plane.height,
                                             plane.pitch,
                                             plane.channels,
                                             plane.channel_size};
    visit_kernel<<<blocks, dim3{32, 3}, 0, stream>>>(progress, view, sums, outcome);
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
