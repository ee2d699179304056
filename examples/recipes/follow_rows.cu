// SPDX-License-Identifier: MIT
// One thread writes each frame band by band, and one kernel sums its rows as they arrive.
#include <gpubuf/device.cuh>

#include <cstdio>
#include <thread>

constexpr int frame_count = 100;
constexpr unsigned width = 1920;
constexpr unsigned height = 1080;

__global__ void brightness(gpubuf::Plane<const uint8_t> luma, gpubuf::Progress progress,
                           unsigned long long *total) {
    unsigned long long sum = 0;
    for (unsigned top = 0; top < luma.height; top += 8) {
        if (!progress.wait_rows(luma, top + 8))
            return; // false if those rows will never come
        for (unsigned y = top; y < min(top + 8, luma.height); ++y)
            for (unsigned x = threadIdx.x + blockIdx.x * blockDim.x; x < luma.width;
                 x += blockDim.x * gridDim.x)
                sum += luma.data[y * luma.pitch + x];
    }
    atomicAdd(total, sum);
}

void write_frames(gpubuf::Ring &ring) {
    constexpr size_t band = 8 * width;
    for (int shade = 0; shade < frame_count; ++shade) {
        gpubuf::RingSlot slot = ring.acquire();
        slot.begin();
        for (size_t done = 0; done < slot.size(); done += band) {
            std::this_thread::sleep_for(std::chrono::microseconds{10}); // as for a sensor
            std::fill_n(slot.host<uint8_t>().data() + done, band, shade);
            slot.advance(done + band);
        }
        slot.publish();
    }
    ring.end();
}

void check(cudaError_t error) {
    if (error != cudaSuccess) {
        throw std::runtime_error{cudaGetErrorString(error)};
    }
}

int main() try {
    gpubuf::Ring ring{gpubuf::make_format(gpubuf::fourcc("GREY"), width, height), 4, {.gpu = 0}};
    const gpubuf::Buffer sum{sizeof(unsigned long long), {.backend = gpubuf::Backend::device}};
    auto *total = sum.device<unsigned long long>();
    std::jthread sensor; // before the reader, whose end frees the slots that it may wait for
    gpubuf::Reader reader = ring.reader({.gpu = 0, .early = true});
    sensor = std::jthread{write_frames, std::ref(ring)};

    const cudaStream_t stream = cudaStreamPerThread;
    while (auto frame = reader.next()) {
        brightness<<<4, 960, 0, stream>>>(frame->on(stream).plane(0), frame->progress(stream),
                                          total);
        check(cudaGetLastError());
        frame->wait(); // throws if the frame was not completed
    }

    unsigned long long result = 0;
    check(cudaMemcpy(&result, total, sizeof result, cudaMemcpyDeviceToHost)); // after the kernels
    std::printf("mean shade %.1f\n", static_cast<double>(result) / (frame_count * width * height));
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
