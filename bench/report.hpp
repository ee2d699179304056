// SPDX-License-Identifier: MIT
// The results, as a table or as JSON.
#pragma once

#include "measure.hpp"

#include <map>
#include <optional>

namespace bench {

/// One piece of work. The first series is gpubuf's.
struct Measurement {
    std::string work;
    std::string unit;
    Better better;
    std::vector<Series> series;
    bool is_latency = false; // so its p99 matters

    /// How many times better gpubuf is than series `peer`.
    [[nodiscard]] double advantage(size_t peer) const {
        const double ratio = series.at(peer).median() / series.front().median();
        return better == Better::lower ? ratio : 1 / ratio;
    }
};

/// Higher is better.
struct Ratio {
    std::string key;
    double value;
    std::optional<double> target{};
};

struct Report {
    size_t row_frames = 10'000; // for each way to follow rows
    std::map<std::string, std::string> machine;
    std::string backend;
    std::vector<Measurement> measurements;
    std::vector<Ratio> ratios;
    std::vector<Ratio> other_ratios;
    std::vector<std::string> skipped;

    /// Also says on standard error how far the run has got.
    Measurement add(Measurement measurement);
};

std::string to_table(const Report &report);
std::string to_json(const Report &report);

} // namespace bench
