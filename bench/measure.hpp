// SPDX-License-Identifier: MIT
// Timing contenders side by side.
#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

namespace bench {

inline constexpr size_t MiB = size_t{1} << 20;
inline constexpr size_t GiB = size_t{1} << 30;

inline int64_t now_ns() noexcept {
    return std::chrono::steady_clock::now().time_since_epoch().count();
}

template <class Work> double seconds(Work &&work) {
    const int64_t start = now_ns();
    work();
    return static_cast<double>(now_ns() - start) * 1e-9;
}

inline double cpu_seconds(clockid_t clock) {
    timespec now{};
    clock_gettime(clock, &now);
    return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) * 1e-9;
}

inline double cpu_seconds_of_other_threads() {
    return cpu_seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu_seconds(CLOCK_THREAD_CPUTIME_ID);
}

/// A figure from work that gave the wrong result is worth nothing.
inline void require(bool right, const std::string &what) {
    if (!right) {
        throw std::runtime_error{"wrong result: " + what};
    }
}

struct Series {
    std::string name;
    std::vector<double> samples{};

    [[nodiscard]] double quantile(double share) const {
        std::vector<double> sorted = samples;
        std::sort(sorted.begin(), sorted.end());
        return sorted.at(static_cast<size_t>(share * static_cast<double>(sorted.size() - 1) + 0.5));
    }

    [[nodiscard]] double median() const { return quantile(0.5); }
};

struct Contender {
    std::string name;
    std::function<double()> sample;
};

/// Takes `batch` samples of each in turn, `rounds` times, so that drift in clocks or load falls on
/// all alike. Who goes first rotates, and a first round warms up and is not counted.
inline std::vector<Series> interleave(const std::vector<Contender> &contenders, size_t rounds,
                                      size_t batch = 1) {
    std::vector<Series> results;
    for (const Contender &contender : contenders) {
        results.push_back({contender.name});
    }
    for (size_t round = 0; round <= rounds; ++round) {
        for (size_t turn = 0; turn < contenders.size(); ++turn) {
            const size_t who = (round + turn) % contenders.size();
            for (size_t i = 0; i < batch; ++i) {
                const double sample = contenders[who].sample();
                if (round != 0) {
                    results[who].samples.push_back(sample);
                }
            }
        }
    }
    return results;
}

enum class Better { lower, higher };

/// The best of several configurations, by a trial whose samples are not reported.
inline Contender best_of(const std::vector<Contender> &configurations, Better better,
                         size_t rounds = 5, size_t batch = 1) {
    const std::vector<Series> trial = interleave(configurations, rounds, batch);
    const auto best = std::min_element(trial.begin(), trial.end(), [better](auto &a, auto &b) {
        return better == Better::lower ? a.median() < b.median() : a.median() > b.median();
    });
    return configurations[static_cast<size_t>(best - trial.begin())];
}

} // namespace bench
