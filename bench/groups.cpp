// SPDX-License-Identifier: MIT
// Three workers of uneven speed that share one ring's frames.
#include "parts.hpp"

#include <gpubuf/gpubuf.hpp>

#include <future>
#include <random>
#include <thread>

namespace bench {
namespace {

using namespace std::chrono_literals;

// A worker sleeps, as it would while it waited for its GPU, for half to one and a half times this.
constexpr std::array mean_work{2000us, 4000us, 8000us};
constexpr int64_t sample_ns = 500'000'000;

// `with_frame` gets a frame, if it needs one, and calls the work while it holds that.
template <class WithFrame> double rate_of_worker(size_t worker, WithFrame with_frame) {
    std::minstd_rand random{static_cast<unsigned>(worker + 1)};
    std::uniform_real_distribution share{0.5, 1.5};
    const int64_t start = now_ns();
    double frames = 0;
    for (; now_ns() - start < sample_ns; ++frames) {
        with_frame([&] { std::this_thread::sleep_for(share(random) * mean_work.at(worker)); });
    }
    return 1e9 * frames / static_cast<double>(now_ns() - start);
}

double sum_of_rates(const std::function<double(size_t)> &rate_of) {
    std::vector<std::future<double>> rates;
    for (size_t worker = 0; worker < mean_work.size(); ++worker) {
        rates.push_back(std::async(std::launch::async, rate_of, worker));
    }
    double sum = 0;
    for (auto &rate : rates) {
        sum += rate.get();
    }
    return sum;
}

double sum_of_capacities() {
    return sum_of_rates(
        [](size_t worker) { return rate_of_worker(worker, [](const auto &work) { work(); }); });
}

// With no group, each worker reads every frame, and works on every third.
double rate_through_ring(std::string_view group) {
    gpubuf::Ring ring{gpubuf::raw_format(4096), 8};
    std::vector<gpubuf::Reader> readers;
    while (readers.size() < mean_work.size()) {
        readers.push_back(ring.reader({.group = group}));
    }
    const std::jthread writer{[&ring](const std::stop_token &token) {
        while (!token.stop_requested()) {
            if (auto slot = ring.try_acquire(10ms)) {
                slot->publish();
            }
        }
    }};
    return sum_of_rates([&](size_t worker) {
        gpubuf::Reader reader = std::move(readers[worker]);
        return rate_of_worker(worker, [&](const auto &work) {
            auto frame = reader.next();
            while (group.empty() && frame.value().sequence() % mean_work.size() != worker) {
                frame = reader.next();
            }
            require(frame.value().dropped() == 0, "a worker's frames");
            work();
        });
    });
}

} // namespace

void measure_groups(Report &report) {
    const Measurement rate =
        report.add({"Three workers that take 2, 4 and 8 ms on average", "frames/s", Better::higher,
                    interleave({{"gpubuf, a group", [] { return rate_through_ring("workers"); }},
                                {"the sum of their capacities", sum_of_capacities},
                                {"every third frame each", [] { return rate_through_ring(""); }}},
                               7)});
    report.ratios.push_back({"group_vs_ideal", rate.advantage(1), 0.95});
    report.other_ratios.push_back({"group_vs_every_third", rate.advantage(2)});
}

} // namespace bench
