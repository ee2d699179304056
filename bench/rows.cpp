// SPDX-License-Identifier: MIT
// The time from a frame's last row to a result, with the frame's writer in another process.
#include "centroid.hpp"
#include "grab/sobel.cuh"
#include "parts.hpp"
#include "shared.hpp"
#include "stages.hpp"

#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace bench {
namespace {

constexpr int64_t readout_ns = 4'000'000;
constexpr unsigned follow_band = 8;
constexpr unsigned stream_band = 16;

// Fewer than the slots, so that a slot's old contents give a wrong result.
constexpr size_t picture_count = 3;
constexpr size_t sensor_slots = 4;

struct Script {
    alignas(128) std::atomic<uint64_t> moments[moment_count];
    alignas(128) std::atomic<uint32_t> bare_word;
    alignas(128) std::atomic<uint32_t> frames_wanted;
    uint32_t band_rows;
    bool bare;   // the sensor writes `bare_word`, and does not call advance()
    bool cached; // the sensor uses memcpy(), which leaves the rows in its CPU's own cache
    std::atomic<bool> finished;
    std::atomic<bool> sensor_ready;
    alignas(128) std::atomic<uint64_t> neighbour_kernels;
};

std::vector<uint8_t> picture(size_t number) {
    std::vector<uint8_t> pixels(frame_bytes);
    fill_random(pixels, number);
    return pixels;
}

// Past the CPU's caches, as a card's DMA is. The addresses and the size are multiples of 16.
void stream_to_memory(std::byte *to, const uint8_t *from, size_t size) {
#ifdef __SSE2__
    for (size_t at = 0; at < size; at += sizeof(__m128i)) {
        _mm_stream_si128(reinterpret_cast<__m128i *>(to + at),
                         _mm_load_si128(reinterpret_cast<const __m128i *>(from + at)));
    }
#else
    std::memcpy(to, from, size);
#endif
}

std::array<uint64_t, moment_count> moments_of(const std::vector<uint8_t> &pixels) {
    std::array<uint64_t, moment_count> moments{};
    for (uint64_t i = 0; i < frame_bytes; ++i) {
        moments[0] += pixels[i];
        moments[1] += pixels[i] * (i % frame_width);
        moments[2] += pixels[i] * (i / frame_width);
    }
    return moments;
}

// Each call asks the sensor for one frame, checks the result, and returns the microseconds from the
// last row until the CPU saw that result.
class Follower {
public:
    explicit Follower(const Shared<Script> &script)
        : script_{script}, reader_{socket_of(getpid(), 0),
                                   {.gpu = 0, .spin = std::chrono::seconds{1}, .early = true}} {
        load_centroid_kernels();
        check(grab::load_sobel());
        check(cudaMemsetAsync(sums_.get(), 0, moment_count * sizeof(uint64_t), stream()));
        for (size_t number = 0; number < picture_count; ++number) {
            const std::vector<uint8_t> pixels = picture(number);
            moments_.push_back(moments_of(pixels));
            check(cudaMemcpyAsync(copy_.get(), pixels.data(), frame_bytes, cudaMemcpyDefault,
                                  stream()));
            launch_sobel(copy_.get());
            check(cudaStreamSynchronize(stream()));
            edges_.emplace_back(output_.host<uint8_t>().begin(), output_.host<uint8_t>().end());
        }
    }

    double follow(Shape shape) {
        return centroid(follow_band, false, [&](gpubuf::Frame &frame, Luma luma) {
            follow_rows(totals_, luma, frame.progress(stream()), follow_band, shape, stream());
        });
    }

    double bare(Shape shape) {
        const auto *word =
            reinterpret_cast<uint32_t *>(script_.device(offsetof(Script, bare_word)));
        return centroid(follow_band, true, [&](gpubuf::Frame & /*frame*/, Luma luma) {
            follow_word(totals_, luma, word, follow_band, shape, stream());
        });
    }

    double by_stream(Shape shape) {
        return centroid(stream_band, false, [&](gpubuf::Frame &frame, Luma luma) {
            for (unsigned row = 0; row < frame_height; row += stream_band) {
                frame.wait_on(stream(), uint64_t{row + stream_band} * frame_width);
                add_rows(totals_, luma, row, row + stream_band, frame_height / stream_band, shape,
                         stream());
            }
        });
    }

    double whole(Shape shape, bool copy_first) {
        return centroid(stream_band, false, [&](gpubuf::Frame &frame, Luma luma) {
            const uint8_t *host = frame.host().data();
            frame.wait(frame_bytes);
            if (copy_first) {
                check(cudaMemcpyAsync(copy_.get(), host, frame_bytes, cudaMemcpyHostToDevice,
                                      stream()));
                luma.data = copy_.get();
            }
            add_rows(totals_, luma, 0, frame_height, 1, shape, stream());
        });
    }

    double sobel(bool following) {
        const double time = one_frame(follow_band, false, [&](gpubuf::Frame &frame, Luma luma) {
            if (following) {
                check(grab::launch_sobel_following(luma, 0, frame.progress(stream()), follow_band,
                                                   output_device_, stream()));
            } else {
                frame.wait(frame_bytes);
                launch_sobel(luma.data);
            }
            check(cudaStreamSynchronize(stream()));
        });
        require(std::memcmp(output_.host().data(), edges_[shown()].data(), frame_bytes) == 0,
                "the Sobel's output");
        return time;
    }

private:
    [[nodiscard]] cudaStream_t stream() const { return stream_.get(); }
    [[nodiscard]] size_t shown() const { return script_->frames_wanted % picture_count; }

    void launch_sobel(const uint8_t *pixels) const {
        check(grab::launch_sobel(pixels, frame_width, output_device_, frame_width, frame_width,
                                 frame_height, stream()));
    }

    template <class Work> double one_frame(unsigned band_rows, bool bare, Work work) {
        script_->band_rows = band_rows;
        script_->bare = bare;
        ++script_->frames_wanted;
        gpubuf::Frame frame = reader_.next().value();
        work(frame, frame.on(stream()).plane(0));
        const int64_t seen_ns = now_ns();

        frame.wait();
        int64_t last_row_ns = 0;
        std::memcpy(&last_row_ns, frame.meta().data(), sizeof last_row_ns);
        return static_cast<double>(seen_ns - last_row_ns) * 1e-3;
    }

    template <class Queue> double centroid(unsigned band_rows, bool bare, Queue queue) {
        auto &moments = script_->moments;
        const double time = one_frame(band_rows, bare, [&](gpubuf::Frame &frame, Luma luma) {
            queue(frame, luma);
            spin_until("the centroid",
                       [&] { return moments[0] != 0 && moments[1] != 0 && moments[2] != 0; });
        });
        for (size_t i = 0; i < moment_count; ++i) {
            require(moments[i].exchange(0) - 1 == moments_[shown()][i], "a frame's centroid");
        }
        return time;
    }

    const Shared<Script> &script_;
    const Stream stream_ = make_stream();
    const DeviceMemory sums_ = device_memory(moment_count * sizeof(uint64_t));
    const DeviceMemory copy_ = device_memory(frame_bytes);
    const gpubuf::Buffer output_{frame_bytes, {.gpu = 0}};
    uint8_t *const output_device_ = output_.device<uint8_t>();
    const Totals totals_{reinterpret_cast<uint64_t *>(sums_.get()),
                         reinterpret_cast<uint64_t *>(script_.device(offsetof(Script, moments)))};
    std::vector<std::array<uint64_t, moment_count>> moments_;
    std::vector<std::vector<uint8_t>> edges_;
    gpubuf::Reader reader_;
};

using Way = std::pair<std::string, std::function<double(Shape)>>;

Contender fastest(const std::vector<Way> &ways, const std::vector<Shape> &shapes) {
    std::vector<Contender> all;
    for (const Way &way : ways) {
        for (const Shape shape : shapes) {
            all.push_back(
                {way.first + ", " + shape.name(), [way, shape] { return way.second(shape); }});
        }
    }
    return best_of(all, Better::lower, 4, 5);
}

// Another process keeps the GPU busy, which has to switch between the two.
void measure_neighbour(Report &report, const Shared<Script> &script, int fd,
                       std::vector<Contender> ways) {
    Process neighbour = start_helper("neighbour", fd);
    spin_until("the other process", [&] { return script->neighbour_kernels != 0; });
    report.add({"Last row to centroid, beside another process's kernels", "us", Better::lower,
                interleave(ways, 4, 25), true});

    ways.push_back({"no frames", [] { return usleep(readout_ns / 1000); }});
    std::vector<Contender> rates;
    for (const Contender &way : ways) {
        rates.push_back({way.name, [&script, way] {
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
        {"That other process's rate", "kernels/s", Better::higher, interleave(rates, 3)});
    report.other_ratios.push_back(
        {"neighbour_beside_follow_vs_alone", rate.advantage(rates.size() - 1)});
    script->finished = true;
    require(neighbour.succeeded(), "the other process's exit status");
}

} // namespace

void run_sensor(int fd) {
    const Shared<Script> script{fd};
    gpubuf::Ring ring{gpubuf::make_format(gpubuf::fourcc("GREY"), frame_width, frame_height),
                      sensor_slots,
                      {.gpu = 0},
                      {.meta_size = sizeof(int64_t)}};
    const std::array<std::vector<uint8_t>, picture_count> pictures{picture(0), picture(1),
                                                                   picture(2)};
    ring.share(socket_of(getppid(), 0));
    script->sensor_ready = true;

    for (uint32_t frames = 0; !script->finished;) {
        if (script->frames_wanted == frames) {
            continue;
        }
        const uint8_t *pixels = pictures[++frames % picture_count].data();
        const uint32_t band = script->band_rows * frame_width;
        const bool bare = script->bare;
        const bool cached = script->cached;
        gpubuf::RingSlot slot = ring.acquire();
        script->bare_word = 0;
        const int64_t start_ns = now_ns();
        slot.begin(start_ns);

        int64_t row_ns = 0;
        for (uint32_t done = 0; done < frame_bytes; done += band) {
            while (now_ns() < start_ns + readout_ns * (done + band) / frame_bytes) {
            }
            if (cached) {
                std::memcpy(&slot.host()[done], pixels + done, band);
            } else {
                stream_to_memory(&slot.host()[done], pixels + done, band);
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

void measure_rows(Report &report) {
    setenv("GPUBUF_KERNEL_WAIT_SECONDS", "10", 0);
    const auto file = Shared<Script>::make_file();
    const Shared<Script> script{file.get()};
    Process sensor = start_helper("sensor", file.get());
    spin_until("the sensor", [&] { return script->sensor_ready.load(); });
    Follower follower{script};

    const std::vector<Shape> few_blocks{{1, 960}, {2, 960}, {4, 480}};
    const Contender follow =
        fastest({{"gpubuf, one following kernel", [&](Shape s) { return follower.follow(s); }}},
                few_blocks);
    const Contender by_stream =
        fastest({{"gpubuf, wait_on for each band", [&](Shape s) { return follower.by_stream(s); }}},
                {{8, 480}, {15, 256}, {30, 128}});
    const Contender bare =
        fastest({{"a hand-written word", [&](Shape s) { return follower.bare(s); }}}, few_blocks);
    const Contender whole = fastest(
        {{"the whole frame, in place", [&](Shape s) { return follower.whole(s, false); }},
         {"the whole frame, copied first", [&](Shape s) { return follower.whole(s, true); }}},
        {{64, 256}, {128, 512}, wide});

    constexpr size_t batch = 100;
    const size_t rounds = (report.row_frames + batch - 1) / batch;
    const Measurement latency =
        report.add({"Last row of a 4K frame to its centroid", "us", Better::lower,
                    interleave({follow, by_stream, bare, whole}, rounds, batch), true});
    const auto &series = latency.series;
    report.ratios.push_back({"rows_follow_vs_whole", latency.advantage(3), 22});
    report.ratios.push_back({"rows_stream_vs_whole", series[3].median() / series[1].median(), 16});
    report.ratios.push_back({"rows_follow_vs_bare", latency.advantage(2), 0.9});
    report.other_ratios.push_back(
        {"rows_follow_median_vs_p99", series[0].median() / series[0].quantile(0.99), 0.5});

    constexpr Shape more_blocks{8, 256};
    report.add(
        {"The same with 8 blocks", "us", Better::lower,
         interleave({{"gpubuf, one following kernel", [&] { return follower.follow(more_blocks); }},
                     {"a hand-written word", [&] { return follower.bare(more_blocks); }}},
                    8, 25),
         true});
    script->cached = true;
    report.add({"The same from a writer that uses memcpy", "us", Better::lower,
                interleave({follow, by_stream, whole}, 8, 25), true});
    script->cached = false;

    const Measurement sobel = report.add(
        {"Last row of a 4K frame in to last row of its Sobel out", "us", Better::lower,
         interleave({{"gpubuf, one following kernel", [&] { return follower.sobel(true); }},
                     {"the whole frame, in place", [&] { return follower.sobel(false); }}},
                    8, 25),
         true});
    report.other_ratios.push_back({"rows_sobel_vs_whole", sobel.advantage(1)});

    measure_neighbour(report, script, file.get(), {follow, by_stream, whole});
    require(sensor.succeeded(), "the sensor's exit status");
}

} // namespace bench
