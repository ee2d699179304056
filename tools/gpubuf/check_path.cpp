// SPDX-License-Identifier: MIT
// The proof: allocate, register, move a pattern through each GPU, and compare.
#include "doctor.hpp"
#include "machine.hpp"
#include "text.hpp"

#include <algorithm>

namespace tool {
namespace {

std::string allocation_fix(const Diagnosis &diagnosis, Outcome outcome, size_t size) {
    if (outcome == Outcome::usage) {
        return "unset GPUBUF_PROCESS_MAX_SIZE GPUBUF_PROCESS_MAX_PERCENT";
    }
    if (outcome != Outcome::limit) {
        return "free -h; sudo gpubuf list";
    }
    const auto caps = std::ranges::find(diagnosis.findings, Outcome::limit, &Finding::outcome);
    if (caps != diagnosis.findings.end()) {
        return caps->fix;
    }
    // In whole huge pages, as the cap counts them.
    const uint64_t huge = huge_page_size();
    return text::format("unset GPUBUF_PROCESS_MAX_PERCENT; export GPUBUF_PROCESS_MAX_SIZE={}M",
                        ((size - 1) / huge + 1) * (huge >> 20));
}

Finding prove(const Diagnosis &diagnosis, Proof &proof, size_t size) {
    try {
        const gpubuf::Buffer buffer{size, {.gpu = proof.gpu, .label = "gpubuf doctor"}};
        const gpubuf::BufferInfo info = buffer.info();
        proof.backend = info.backend;
        Finding finding{"path", text::format("{} from the {} backend", size_text(size),
                                             backend_name(info.backend))};
        if (proof.gpu == gpubuf::no_gpu) {
            finding.detail += " was allocated; with no GPU, the rest was not tried";
        } else {
            gpubuf::self_test(buffer, proof.gpu);
            proof.verified = true;
            finding.detail +=
                text::format(" went through GPU {} in place, and compared equal", proof.gpu);
        }
        // A fallback must not pass for proof of a module that is there.
        if (diagnosis.module && info.backend != gpubuf::Backend::module) {
            finding.detail += ". But " + info.fallback_reason;
            finding.fix = text::format("gpubuf alloc {} --contiguous --segment-size 4M", size);
            finding.outcome = Outcome::no_memory;
        }
        return finding;
    } catch (const gpubuf::Error &error) {
        if (std::string_view{error.what()}.starts_with("cannot allocate")) {
            const Outcome outcome = outcome_of(error.code());
            return {"path", error.what(), allocation_fix(diagnosis, outcome, size), outcome};
        }
        return {"path", error.what(), "nvidia-smi; sudo dmesg | grep -E 'NVRM|DMAR|AMD-Vi'",
                Outcome::failed};
    }
}

} // namespace

void check_path(Diagnosis &diagnosis, size_t size) {
    for (const auto &[gpu, info] : diagnosis.gpus) {
        if (info.host_mapping != 0) {
            diagnosis.proofs.push_back({.gpu = gpu});
        }
    }
    if (diagnosis.proofs.empty()) {
        diagnosis.proofs.emplace_back();
    }
    for (Proof &proof : diagnosis.proofs) {
        diagnosis.add(prove(diagnosis, proof, size));
    }
}

} // namespace tool
