// SPDX-License-Identifier: MIT
// The time from a frame's last row to a result, with the frame's writer in another process.
#include "grab/sobel.cuh"
#include "parts.hpp"
#include "sensor.hpp"
#include "stages.hpp"

#include <cstring>

namespace bench {
namespace {

constexpr unsigned follow_band = 8;
constexpr unsigned stream_band = 16;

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
    explicit Follower(const Sensor &sensor) : sensor_{sensor}, script_{sensor.script} {
        load_centroid_kernels();
        check(grab::load_sobel());
        check(cudaMemsetAsync(sums_.get(), 0, moment_count * sizeof(uint64_t), stream()));
        for (size_t number = 0; number < picture_count; ++number) {
            const std::vector<uint8_t> pixels = picture(reader_.format(), number);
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

    double manual() {
        auto &total = script_->results[0];
        const double time = one_frame(follow_band, false, [&](gpubuf::Frame &frame, Luma luma) {
            launch_brightness(totals_.result, luma, frame.progress(stream()), stream());
            spin_until("the brightness", [&] { return total != 0; });
        });
        require(total.exchange(0) == moments_[sensor_.shown()][0], "a frame's brightness");
        return time;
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
        require(std::memcmp(output_.host().data(), edges_[sensor_.shown()].data(), frame_bytes) ==
                    0,
                "the Sobel's output");
        return time;
    }

private:
    [[nodiscard]] cudaStream_t stream() const { return stream_.get(); }

    void launch_sobel(const uint8_t *pixels) const {
        check(grab::launch_sobel(pixels, frame_width, output_device_, frame_width, frame_width,
                                 frame_height, stream()));
    }

    template <class Work> double one_frame(unsigned band_rows, bool bare, Work work) {
        script_->band_rows = band_rows;
        script_->bare = bare;
        return sensor_.time(
            reader_, [&](gpubuf::Frame &frame) { work(frame, frame.on(stream()).plane(0)); });
    }

    template <class Queue> double centroid(unsigned band_rows, bool bare, Queue queue) {
        auto &moments = script_->results;
        const double time = one_frame(band_rows, bare, [&](gpubuf::Frame &frame, Luma luma) {
            queue(frame, luma);
            spin_until("the centroid",
                       [&] { return moments[0] != 0 && moments[1] != 0 && moments[2] != 0; });
        });
        for (size_t i = 0; i < moment_count; ++i) {
            require(moments[i].exchange(0) - 1 == moments_[sensor_.shown()][i],
                    "a frame's centroid");
        }
        return time;
    }

    const Sensor &sensor_;
    const Shared<Script> &script_;
    const Stream stream_ = make_stream();
    const DeviceMemory sums_ = device_memory(moment_count * sizeof(uint64_t));
    const DeviceMemory copy_ = device_memory(frame_bytes);
    const gpubuf::Buffer output_{frame_bytes, {.gpu = 0}};
    uint8_t *const output_device_ = output_.device<uint8_t>();
    const Totals totals_{reinterpret_cast<uint64_t *>(sums_.get()),
                         reinterpret_cast<uint64_t *>(script_.device(offsetof(Script, results)))};
    std::vector<std::array<uint64_t, moment_count>> moments_;
    std::vector<std::vector<uint8_t>> edges_;
    gpubuf::Reader reader_ = sensor_.reader(true);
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

} // namespace

void measure_rows(Report &report) {
    Sensor sensor{gpubuf::fourcc("GREY"), 4'000'000};
    const Shared<Script> &script = sensor.script;
    Follower follower{sensor};

    const std::vector<Shape> few_blocks{{1, 960}, {2, 960}, {4, 480}};
    const Contender follow =
        fastest({{"gpubuf, one following kernel", [&](Shape s) { return follower.follow(s); }}},
                few_blocks);
    const Contender by_stream = fastest({{"gpubuf, spinning wait_on for each band",
                                          [&](Shape s) { return follower.by_stream(s); }}},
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
                    interleave({follow,
                                by_stream,
                                bare,
                                whole,
                                {"the manual's kernel", [&] { return follower.manual(); }}},
                               rounds, batch),
                    true});
    const auto &series = latency.series;
    report.ratios.push_back({"rows_follow_vs_whole", latency.advantage(3), 22});
    report.ratios.push_back({"rows_stream_vs_whole", series[3].median() / series[1].median(), 16});
    report.ratios.push_back({"rows_follow_vs_bare", latency.advantage(2), 0.9});
    report.ratios.push_back({"readme_kernel_vs_best",
                             std::min(series[0].median(), series[2].median()) / series[4].median(),
                             0.75});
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

    report.other_ratios.push_back({"neighbour_beside_follow_vs_alone",
                                   sensor.finish_beside_neighbour(report, "Last row to centroid",
                                                                  {follow, by_stream, whole})[0]});
}

} // namespace bench
