// SPDX-License-Identifier: MIT
// A CUDA runtime program: one thread writes frames into a ring, and a kernel sums each in place.
#include <gpubuf/gpubuf.hpp>

#include <cstdio>
#include <thread>

constexpr int frame_count = 100;
constexpr unsigned width = 1920;
constexpr unsigned height = 1080;

__device__ unsigned long long total;

// Few blocks and 16-byte reads suit host memory: see docs/performance.md.
__global__ void add_pixels(const uint4 *pixels, unsigned count) {
    unsigned sum = 0;
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < count;
         i += gridDim.x * blockDim.x) {
        const uint4 sixteen = pixels[i];
        sum += __vsadu4(sixteen.x, 0) + __vsadu4(sixteen.y, 0) + __vsadu4(sixteen.z, 0) +
               __vsadu4(sixteen.w, 0);
    }
    atomicAdd(&total, sum);
}

int main() try {
    gpubuf::Ring ring{gpubuf::make_format(gpubuf::fourcc("GREY"), width, height), 4, {.gpu = 0}};
    gpubuf::Reader reader = ring.reader({.gpu = 0});
    const std::jthread camera{[&ring] {
        for (int shade = 0; shade < frame_count; ++shade) {
            gpubuf::RingSlot slot = ring.acquire();
            std::fill_n(slot.host<uint8_t>().data(), slot.size(), shade);
            slot.publish();
        }
        ring.end();
    }};

    const cudaStream_t stream = cudaStreamPerThread;
    while (auto frame = reader.next()) {
        const auto luma = frame->on(stream).plane<uint4>(0);
        add_pixels<<<32, 512, 0, stream>>>(luma.data, luma.pitch * luma.height / sizeof(uint4));
    }

    unsigned long long sum = 0;
    cudaMemcpyFromSymbol(&sum, total, sizeof sum); // waits for the kernels
    if (const cudaError_t error = cudaGetLastError()) {
        throw std::runtime_error{cudaGetErrorString(error)};
    }
    std::printf("mean shade %.1f\n", static_cast<double>(sum) / (frame_count * width * height));
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
