// SPDX-License-Identifier: MIT
// One thread writes each frame band by band, and one kernel sums its rows as they arrive.
#include "brightness.cuh"

#include <cstdio>
#include <thread>

constexpr int frame_count = 100;
constexpr unsigned width = 1920;
constexpr unsigned height = 1080;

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
    const gpubuf::Buffer sum{sizeof(uint64_t), {.gpu = 0}};
    auto *total = sum.device<uint64_t>();
    std::jthread sensor; // before the reader, whose end frees the slots that it may wait for
    gpubuf::Reader reader = ring.reader({.gpu = 0, .early = true});
    sensor = std::jthread{write_frames, std::ref(ring)};

    const cudaStream_t stream = cudaStreamPerThread;
    double all_frames = 0;
    while (auto frame = reader.next()) {
        brightness<<<1, 1024, 0, stream>>>(frame->on(stream).plane(0), frame->progress(stream),
                                           total);
        check(cudaGetLastError());
        check(cudaStreamSynchronize(stream));
        frame->wait(); // throws if the frame was not completed
        all_frames += static_cast<double>(sum.host<uint64_t>()[0]);
    }
    std::printf("mean shade %.1f\n", all_frames / (frame_count * width * height));
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
