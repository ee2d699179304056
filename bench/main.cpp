// SPDX-License-Identifier: MIT
// gpubuf-bench: gpubuf beside the best alternatives, in one run. docs/performance.md has the
// method.
#include "parts.hpp"

#include <gpubuf/gpubuf.hpp>

#include <CLI/CLI.hpp>

#include <fstream>
#include <iostream>
#include <thread>

#include <sys/utsname.h>

using namespace bench;

namespace {

struct Part {
    const char *name;
    void (*measure)(Report &);
    bool needs_gpu;
};

constexpr Part parts[] = {
    {"publish", measure_publish, false},
    {"wire-cpu", measure_wire_cpu, false},
    {"wire-rate", measure_wire_rate, false},
    {"plain-reuse", measure_plain_reuse, false},
    {"groups", measure_groups, false},
    {"ready", measure_ready, true},
    {"reuse", measure_reuse, true},
    {"bandwidth", measure_bandwidth, true},
    {"frames", measure_frames, true},
    {"handoff", measure_handoff, true},
    {"processes", measure_processes, true},
    {"rows", measure_rows, true},
    {"tensors", measure_tensors, true},
    {"wire", measure_wire, true},
    {"whole-tensors", measure_whole_tensors, true},
    {"frame-sizes", measure_frame_sizes, true},
    {"buffer-sizes", measure_buffer_sizes, true},
};

void describe_host(Report &report) {
    std::ifstream cpus{"/proc/cpuinfo"};
    std::string line;
    while (std::getline(cpus, line) && !line.starts_with("model name")) {
    }
    const size_t colon = line.find(": ");
    report.machine["cpu"] = (colon != std::string::npos ? line.substr(colon + 2) + ", " : "") +
                            std::to_string(std::thread::hardware_concurrency()) + " threads";
    utsname system{};
    uname(&system);
    report.machine["kernel"] = system.release;
    report.machine["gpubuf"] = gpubuf_version();
    report.backend = gpubuf::backend_name(gpubuf::Buffer{32 * MiB}.info().backend);
}

void run(const std::vector<std::string> &only, Report &report) {
    describe_host(report);
    for (const Part &part : parts) {
        if (!only.empty() && std::ranges::count(only, part.name) == 0) {
            continue;
        }
        if (part.needs_gpu && gpubuf::gpu_count() == 0) {
            report.skipped.push_back(std::string{part.name} + ": " + gpubuf_last_error());
            continue;
        }
        if (part.needs_gpu) {
            describe_gpu(report);
        }
        part.measure(report);
    }
}

} // namespace

int main(int argc, char **argv) {
    try {
        std::vector<std::string> names;
        for (const Part &part : parts) {
            names.emplace_back(part.name);
        }
        std::vector<std::string> only;
        bool json = false;
        CLI::App app{"Measures gpubuf beside the best alternatives, on GPU 0.", "gpubuf-bench"};
        app.set_version_flag("--version", gpubuf_version());
        app.add_flag("--json", json, "Print JSON, with every sample, and the table on stderr");
        app.add_option("--only", only, "Run only these parts")
            ->delimiter(',')
            ->transform(CLI::IsMember(names, CLI::ignore_case));
        Report report;
        app.add_option("--row-frames", report.row_frames,
                       "Frames for each way to follow rows; a tenth as many for tensors")
            ->check(CLI::Range(1, 1'000'000))
            ->capture_default_str();
        std::pair<std::string, int> helper;
        app.add_option("--helper", helper)->group(""); // hidden
        try {
            app.parse(argc, argv);
        } catch (const CLI::ParseError &error) {
            return app.exit(error) == 0 ? 0 : 2;
        }

        if (!helper.first.empty()) {
            const std::map<std::string, void (*)(int)> helpers{{"second-stage", run_second_stage},
                                                               {"sensor", run_sensor},
                                                               {"neighbour", run_neighbour}};
            helpers.at(helper.first)(helper.second);
            return 0;
        }
        run(only, report);
        (json ? std::cerr : std::cout) << to_table(report);
        std::cout << (json ? to_json(report) : "") << std::flush;
        if (!std::cout) {
            throw std::runtime_error{"cannot write the results"};
        }
        return 0;
    } catch (const std::exception &error) {
        std::cerr << "gpubuf-bench: " << error.what() << '\n';
        return 1;
    }
}
