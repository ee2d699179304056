// SPDX-License-Identifier: MIT
// The latency of one frame, and frames a second, through the ring and by hand.
#include "grab/sobel.cuh"
#include "loops.hpp"
#include "parts.hpp"
#include "transfers.hpp"

namespace bench {
namespace {

constexpr int width = 1920;
constexpr int height = 1080;
constexpr size_t full_hd = size_t{width} * height;

// Latencies come in batches, and the last frame of each is checked.
constexpr size_t batch = 50;

template <class Frame, class Check> Contender latency(std::string name, Frame frame, Check verify) {
    return {std::move(name), [frame, verify, count = size_t{0}]() mutable {
                const double time = seconds(frame);
                if (++count % batch == 0) {
                    verify();
                }
                return time * 1e6;
            }};
}

Plan one_at_a_time(std::optional<Shape> in_place = {}) {
    return {.in_place = in_place, .waits = true};
}

Contender latency_of(const std::string &who, auto &loop, const Plan &plan) {
    return latency(
        who + ", " + plan.name(), [&loop, plan] { loop.queue_frame(plan); },
        [&loop] { loop.check_last(); });
}

Contender best_latency_in_place(const std::string &who, auto &loop) {
    std::vector<Contender> shapes;
    for (const Shape shape : in_place_shapes) {
        shapes.push_back(latency_of(who, loop, one_at_a_time(shape)));
    }
    return best_of(shapes, Better::lower, 4, batch);
}

// In frames a second, times `scale`.
template <class AnyLoop>
Contender best_rate(const std::string &who, AnyLoop &loop, size_t frames, double scale = 1) {
    std::vector<Contender> plans;
    for (const size_t streams : {1, 2, 3, 4}) {
        for (const Plan plan : {Plan{{}, streams}, Plan{Shape{8, 512}, streams},
                                Plan{Shape{16, 512}, streams}, Plan{Shape{32, 512}, streams}}) {
            const auto sample = [&loop, plan, frames, scale] {
                const double time = seconds([&] {
                    for (size_t i = 0; i < frames; ++i) {
                        loop.queue_frame(plan);
                    }
                    loop.finish(plan);
                });
                loop.check_last();
                return scale * static_cast<double>(frames) / time;
            };
            plans.push_back({who + ", " + plan.name(), sample});
        }
    }
    return best_of(plans, Better::higher, 2);
}

void check_edges(Loop::Pair frame) {
    const auto at = [&frame](int x, int y) -> int {
        return frame.in[size_t{width} * std::clamp(y, 0, height - 1) + std::clamp(x, 0, width - 1)];
    };
    bool right = true;
    for (int y = 0; y < height; y += 13) {
        for (int x = 0; x < width; ++x) {
            const int gx = at(x + 1, y - 1) + 2 * at(x + 1, y) + at(x + 1, y + 1) -
                           at(x - 1, y - 1) - 2 * at(x - 1, y) - at(x - 1, y + 1);
            const int gy = at(x - 1, y + 1) + 2 * at(x, y + 1) + at(x + 1, y + 1) -
                           at(x - 1, y - 1) - 2 * at(x, y - 1) - at(x + 1, y - 1);
            right &= frame.out[size_t{width} * y + x] == std::min(255, abs(gx) + abs(gy));
        }
    }
    require(right, "the edges of a frame");
}

Contender sobel_latency(RingLoop &loop) {
    const auto frame = [&loop] {
        loop.queue_kernel(
            one_at_a_time(), [](uint8_t *out, const uint8_t *in, cudaStream_t stream) {
                check(grab::launch_sobel(in, width, out, width, width, height, stream));
            });
    };
    return latency("gpubuf, the grabber's Sobel in place", frame,
                   [&loop] { check_edges(loop.last()); });
}

} // namespace

void measure_frames(Report &report) {
    RingLoop ring{full_hd};
    BareLoop bare{full_hd};
    NaiveLoop naive{full_hd};
    const auto latencies =
        interleave({best_latency_in_place("gpubuf", ring),
                    latency(
                        "cudaMalloc and pageable copies", [&] { naive.run_frame(); },
                        [&] { naive.check_last(); }),
                    latency_of("cuMemHostAlloc", bare, one_at_a_time()),
                    best_latency_in_place("cuMemHostAlloc", bare), sobel_latency(ring)},
                   30, batch);
    const Measurement one = report.add(
        {"A 1080p mono frame in, inverted and out", "us", Better::lower, latencies, true});
    report.ratios.push_back({"frame_vs_malloc", one.advantage(1), 9});
    report.ratios.push_back({"frame_vs_staged", one.advantage(2), 1.6});
    report.other_ratios.push_back({"frame_vs_bare_in_place", one.advantage(3)});
    report.other_ratios.push_back({"sobel_vs_invert", 1 / one.advantage(4), 1 / 1.25});

    constexpr size_t frames = 600;
    const auto rates = interleave(
        {best_rate("gpubuf", ring, frames), best_rate("cuMemHostAlloc", bare, frames)}, 21);
    const Measurement many =
        report.add({"1080p mono frames, sustained", "frames a second", Better::higher, rates});
    report.ratios.push_back({"ring_vs_bare_loop", many.advantage(1), 0.95});
}

void measure_frame_sizes(Report &report) {
    constexpr size_t copy_size = 256 * MiB;
    const PinnedMemory pinned = pinned_memory(2 * copy_size);
    fill_random({pinned.get(), copy_size}, 1);
    const HostMemory in{{pinned.get(), copy_size}, pinned.get()};
    const HostMemory out{{pinned.get() + copy_size, copy_size}, pinned.get() + copy_size};
    Transfers bus{copy_size};

    Measurement one{"A frame in, inverted and out, by size", "us", Better::lower, {}, true};
    Measurement many{"Sustained, by frame size", "GB/s each way", Better::higher, {}};
    for (const auto &[name, size] : {std::pair<const char *, size_t>{"VGA mono", 640 * 480},
                                     {"1080p mono", full_hd},
                                     {"4K mono", 4 * full_hd},
                                     {"4K RGBA", 16 * full_hd}}) {
        RingLoop ring{size};
        one.series.push_back(interleave({best_latency_in_place(name, ring)}, 6, batch).front());
        const size_t frames = std::max<size_t>(256 * MiB / size, 32);
        const Contender rate = best_rate(name, ring, frames, static_cast<double>(size) * 1e-9);
        many.series.push_back(interleave({rate}, 9).front());
    }
    const auto limit = [&] { return bus.copy_both_ways(in, out); };
    many.series.push_back(
        interleave({{"PCIe limit: copies both ways at once", limit}}, 15).front());
    report.add(one);
    report.add(many);
}

} // namespace bench
