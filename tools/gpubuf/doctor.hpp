// SPDX-License-Identifier: MIT
// `gpubuf doctor`: what this machine has, what it lacks, and how to get it.
#pragma once

#include "outcome.hpp"

#include <gpubuf/gpubuf.hpp>

#include <optional>
#include <string>
#include <vector>

namespace tool {

struct Finding {
    std::string check;
    std::string detail;
    std::string fix{}; // a shell command. Where all is well, one that would make it better.
    Outcome outcome = Outcome::ok;

    [[nodiscard]] const char *status() const {
        if (outcome != Outcome::ok) {
            return "problem";
        }
        return fix.empty() ? "ok" : "note";
    }
};

/// One try of the whole path. With no GPU it ends at the allocation.
struct Proof {
    int gpu = gpubuf::no_gpu;
    std::optional<gpubuf::Backend> backend{};
    bool verified = false;
};

struct Diagnosis {
    std::vector<Finding> findings;
    std::optional<gpubuf::ModuleInfo> module;
    std::vector<std::pair<int, gpubuf::GpuInfo>> gpus;
    std::vector<Proof> proofs;

    void add(Finding finding) { findings.push_back(std::move(finding)); }

    /// That of the worst problem. Something that is only missing is the least of them.
    [[nodiscard]] Outcome outcome() const;
};

/// The proof uses a buffer of `size` bytes.
Diagnosis diagnose(size_t size);

void check_module(Diagnosis &diagnosis, size_t size);
void check_machine(Diagnosis &diagnosis);
void check_gpus(Diagnosis &diagnosis);
void check_path(Diagnosis &diagnosis, size_t size);

void print_text(const Diagnosis &diagnosis);

} // namespace tool
