// SPDX-License-Identifier: MIT
#include "sensor.hpp"

#include "parts.hpp"
#include "stages.hpp"

#include <streaming_copy.hpp>

#include <cstring>

namespace bench {
namespace {

constexpr size_t sensor_slots = 4;

} // namespace

std::vector<uint8_t> picture(const gpubuf::Format &format, size_t number) {
    std::vector<uint8_t> pixels(format.frame_size);
    fill_random(pixels, number);
    return pixels;
}

Sensor::Sensor(uint32_t fourcc, int64_t readout_ns)
    : process_{[&] {
          setenv("GPUBUF_KERNEL_WAIT_SECONDS", "10", 0);
          script->fourcc = fourcc;
          script->readout_ns = readout_ns;
          script->band_rows = 8;
          return start_helper("sensor", file_.get());
      }()} {
    spin_until("the sensor", [&] { return script->sensor_ready.load(); });
}

gpubuf::Reader Sensor::reader(bool spins) const {
    return gpubuf::Reader{socket_of(getpid(), 0),
                          {.gpu = 0, .spin = std::chrono::seconds{spins ? 1 : 0}, .early = true}};
}

double Sensor::time(gpubuf::Reader &reader,
                    const std::function<void(gpubuf::Frame &)> &work) const {
    ++script->frames_wanted;
    gpubuf::Frame frame = reader.next().value();
    work(frame);
    const int64_t seen_ns = now_ns();

    frame.wait();
    int64_t last_row_ns = 0;
    std::memcpy(&last_row_ns, frame.meta().data(), sizeof last_row_ns);
    return static_cast<double>(seen_ns - last_row_ns) * 1e-3;
}

std::vector<double> Sensor::finish_beside_neighbour(Report &report, const std::string &work,
                                                    std::vector<Contender> ways) {
    Process neighbour = start_helper("neighbour", file_.get());
    spin_until("the other process", [&] { return script->neighbour_kernels != 0; });
    report.add({work + ", beside another process's kernels", "us", Better::lower,
                interleave(ways, 4, 25), true});

    ways.push_back(
        {"no frames", [&] { return usleep(static_cast<useconds_t>(script->readout_ns / 1000)); }});
    std::vector<Contender> rates;
    for (const Contender &way : ways) {
        rates.push_back({way.name, [this, way] {
                             const uint64_t before = script->neighbour_kernels;
                             const double time = seconds([&] {
                                 for (int frame = 0; frame < 20; ++frame) {
                                     way.sample();
                                 }
                             });
                             return static_cast<double>(script->neighbour_kernels - before) / time;
                         }});
    }
    const Measurement rate = report.add(
        {work + ": that other process's rate", "kernels/s", Better::higher, interleave(rates, 3)});
    script->finished = true;
    require(neighbour.succeeded() && process_.succeeded(), "a helper process's exit status");

    std::vector<double> shares;
    for (const Series &series : rate.series) {
        shares.push_back(series.median() / rate.series.back().median());
    }
    return shares;
}

void run_sensor(int fd) {
    const Shared<Script> script{fd};
    const gpubuf::Format format = gpubuf::make_format(script->fourcc, frame_width, frame_height);
    const auto size = static_cast<uint32_t>(format.frame_size);
    const int64_t readout_ns = script->readout_ns;
    gpubuf::Ring ring{format, sensor_slots, {.gpu = 0}, {.meta_size = sizeof(int64_t)}};
    const std::array<std::vector<uint8_t>, picture_count> pictures{
        picture(format, 0), picture(format, 1), picture(format, 2)};
    ring.share(socket_of(getppid(), 0));
    script->sensor_ready = true;

    for (uint32_t frames = 0; !script->finished;) {
        if (script->frames_wanted == frames) {
            continue;
        }
        const uint8_t *pixels = pictures[++frames % picture_count].data();
        const uint32_t band = script->band_rows * format.planes[0].pitch;
        const bool bare = script->bare;
        const bool cached = script->cached;
        gpubuf::RingSlot slot = ring.acquire();
        script->bare_word = 0;
        const int64_t start_ns = now_ns();
        slot.begin(start_ns);

        int64_t row_ns = 0;
        for (uint32_t done = 0; done < size; done += band) {
            while (now_ns() < start_ns + readout_ns * (done + band) / size) {
            }
            if (cached) {
                std::memcpy(&slot.host()[done], pixels + done, band);
            } else {
                gpubuf::impl::streaming_copy(&slot.host<uint8_t>()[done], pixels + done, band);
            }
            row_ns = now_ns();
            if (bare) {
#ifdef __SSE2__
                _mm_sfence();
#endif
                script->bare_word.store(done + band, std::memory_order_release);
            } else {
                slot.advance(done + band);
            }
        }
        slot.publish({.meta = std::as_bytes(std::span{&row_ns, 1})});
    }
    ring.end();
}

void run_neighbour(int fd) {
    constexpr size_t size = 64 * MiB;
    constexpr int batch = 4;
    const Shared<Script> script{fd};
    const Stream stream = make_stream();
    const DeviceMemory memory = device_memory(size);
    while (!script->finished) {
        for (int kernel = 0; kernel < batch; ++kernel) {
            invert(memory.get(), memory.get(), size, wide, stream.get());
        }
        check(cudaStreamSynchronize(stream.get()));
        script->neighbour_kernels += batch;
    }
}

} // namespace bench
