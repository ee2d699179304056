// SPDX-License-Identifier: MIT
// Frames from a GPU stage in this process to one in another.
#include "parts.hpp"
#include "shared.hpp"
#include "stages.hpp"

namespace bench {
namespace {

constexpr size_t small_size = 4096;
constexpr uint32_t small_slots = 8;

enum Route : uint32_t { device_ring, host_ring, small_ring, bare_words, finished };
constexpr size_t ring_count = bare_words;

struct Exchange {
    alignas(64) std::atomic<uint64_t> result;
    alignas(64) std::atomic<uint32_t> filled; // frames, on the hand-written route
    alignas(64) std::atomic<uint32_t> summed; // likewise
    alignas(64) std::atomic<Route> route;     // where the second stage looks for frames
    cudaIpcMemHandle_t frames;
};

class SharedExchange : public Shared<Exchange> {
public:
    using Shared::Shared;

    void write_after(const Stream &stream, size_t offset, uint32_t value) const {
        check(write_(stream.get(), reinterpret_cast<CUdeviceptr>(device(offset)), value, 0));
    }

private:
    decltype(&cuStreamWriteValue32_v2) write_ = DRIVER(cuStreamWriteValue32_v2);
};

} // namespace

void run_second_stage(int fd) {
    const SharedExchange exchange{fd};
    const SecondStage stage{exchange.device(offsetof(Exchange, result))};
    void *frames = nullptr;
    check(cudaIpcOpenMemHandle(&frames, exchange->frames, cudaIpcMemLazyEnablePeerAccess));
    std::vector<gpubuf::Reader> readers;
    while (readers.size() < ring_count) {
        readers.emplace_back(socket_of(getppid(), readers.size()), gpubuf::ReaderOptions{.gpu = 0});
    }

    uint32_t summed = 0;
    for (Route route = device_ring; route != finished; route = exchange->route) {
        if (route != bare_words) {
            stage.take(readers[route]);
        } else if (exchange->filled != summed) {
            stage.sum(static_cast<uint8_t *>(frames) + summed % small_slots * small_size,
                      small_size);
            exchange.write_after(stage.stream, offsetof(Exchange, summed), ++summed);
        }
    }
    check(cudaIpcCloseMemHandle(frames));
}

void measure_processes(Report &report) {
    const auto file = SharedExchange::make_file();
    const SharedExchange exchange{file.get()};
    const DeviceMemory frames = device_memory(small_slots * small_size);
    check(cudaIpcGetMemHandle(&exchange->frames, frames.get()));

    std::array rings{gpubuf::Ring{gpubuf::raw_format(tensor_size), 4, on_gpu},
                     gpubuf::Ring{gpubuf::raw_format(tensor_size), 4, {.gpu = 0}},
                     gpubuf::Ring{gpubuf::raw_format(small_size), small_slots, on_gpu}};
    for (size_t ring = 0; ring < ring_count; ++ring) {
        rings[ring].share(socket_of(getpid(), ring));
    }
    Process second = start_helper("second-stage", file.get());
    spin_until("the second stage", [&] { return rings.back().stats().readers == 1; });

    FirstStage first;
    uint32_t filled = 0;
    const auto send = [&](Route route) {
        if (route == host_ring) {
            gpubuf::RingSlot slot = rings[route].acquire();
            first.fill(slot.device<uint8_t>(), tensor_size);
            check(cudaStreamSynchronize(first.stream.get()));
            slot.publish();
        } else if (route == bare_words) {
            spin_until("a free slot", [&] { return filled - exchange->summed < small_slots; });
            first.fill(frames.get() + filled % small_slots * small_size, small_size);
            exchange.write_after(first.stream, offsetof(Exchange, filled), ++filled);
        } else {
            first.publish(rings[route]);
        }
    };
    const auto seconds_for = [&](Route route, int count) {
        exchange->route = route;
        return seconds([&] {
            for (int frame = 0; frame < count; ++frame) {
                send(route);
            }
            first.await(exchange->result);
        });
    };

    const Measurement latency = report.add(
        {"1080p RGB float16 from one process to another", "us", Better::lower,
         interleave(
             {{"gpubuf, device ring", [&] { return 1e6 * seconds_for(device_ring, 1); }},
              {"a host ring, and a synchronize", [&] { return 1e6 * seconds_for(host_ring, 1); }}},
             10, 50),
         true});
    report.ratios.push_back({"device_ring_vs_host_ring", latency.advantage(1), 2.4});

    constexpr int burst = 2000;
    const Measurement rate =
        report.add({"4 KiB frames from one process to another, 8 slots", "frames/s", Better::higher,
                    interleave({{"gpubuf, device ring",
                                 [&] { return burst / seconds_for(small_ring, burst); }},
                                {"stream writes to shared words",
                                 [&] { return burst / seconds_for(bare_words, burst); }}},
                               11)});
    report.ratios.push_back({"device_ring_vs_bare", rate.advantage(1), 0.9});

    exchange->route = finished;
    require(second.succeeded(), "the second stage's exit status");
}

} // namespace bench
