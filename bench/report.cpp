// SPDX-License-Identifier: MIT
#include "report.hpp"

#include "common/formatting.hpp"

#include <nlohmann/json.hpp>

#include <unistd.h>

namespace bench {
namespace {

std::string figure(double value) {
    return text::format("{:.{}f}", value, value < 10 ? 2 : value < 1000 ? 1 : 0);
}

} // namespace

Measurement Report::add(Measurement measurement) {
    if (isatty(STDERR_FILENO) != 0) {
        text::print(stderr, "measured: {}\n", measurement.work);
    }
    return measurements.emplace_back(std::move(measurement));
}

std::string to_table(const Report &report) {
    std::string text;
    for (const auto &[key, value] : report.machine) {
        text += text::format("{:<9}{}\n", key, value);
    }
    text += text::format("{:<9}{}\n\n{:<58}{:>9}{:>20}{:>9}{:>9}{:>9}\n", "backend", report.backend,
                         "", "median", "p10 to p90", "p99", "p99.9", "most");
    for (const Measurement &one : report.measurements) {
        text += text::format("{} ({})\n", one.work, one.unit);
        for (const Series &series : one.series) {
            const auto tail = [&](double share) {
                return one.is_latency ? figure(series.quantile(share)) : "";
            };
            text += text::format(
                "  {:<56}{:>9}{:>20}{:>9}{:>9}{:>9}\n", series.name, figure(series.median()),
                figure(series.quantile(0.1)) + " to " + figure(series.quantile(0.9)), tail(0.99),
                tail(0.999), tail(1));
        }
    }

    text += text::format("\n{:<40}{:>8}{:>8}\n", "ratio (higher is better)", "", "target");
    for (const auto *ratios : {&report.ratios, &report.other_ratios}) {
        for (const auto &[key, value, target] : *ratios) {
            text += text::format("  {:<38}{:>8.3f}", key, value);
            text += target ? text::format("{:>8.3g}  {}\n", *target,
                                          value >= *target ? "met" : "MISSED")
                           : "\n";
        }
    }
    for (const std::string &reason : report.skipped) {
        text += "skipped: " + reason + "\n";
    }
    return text;
}

std::string to_json(const Report &report) {
    using Json = nlohmann::ordered_json;
    Json json{{"machine", report.machine},    {"backend", report.backend},
              {"ratios", Json::object()},     {"other_ratios", Json::object()},
              {"targets", Json::object()},    {"skipped", report.skipped},
              {"measurements", Json::array()}};
    for (const auto &[name, ratios] :
         {std::pair{"ratios", &report.ratios}, {"other_ratios", &report.other_ratios}}) {
        for (const auto &[key, value, target] : *ratios) {
            json[name][key] = value;
            if (target) {
                json["targets"][key] = *target;
            }
        }
    }
    for (const Measurement &one : report.measurements) {
        Json series = Json::array();
        for (const Series &each : one.series) {
            series.push_back({{"name", each.name},
                              {"median", each.median()},
                              {"p10", each.quantile(0.1)},
                              {"p90", each.quantile(0.9)},
                              {"p99", each.quantile(0.99)},
                              {"p99.9", each.quantile(0.999)},
                              {"max", each.quantile(1)},
                              {"samples", each.samples}});
        }
        json["measurements"].push_back(
            {{"work", one.work},
             {"unit", one.unit},
             {"better", one.better == Better::lower ? "lower" : "higher"},
             {"is_latency", one.is_latency},
             {"series", series}});
    }
    return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

} // namespace bench
