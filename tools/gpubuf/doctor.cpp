// SPDX-License-Identifier: MIT
#include "doctor.hpp"

#include "text.hpp"

#include <algorithm>

namespace tool {

Outcome Diagnosis::outcome() const {
    for (const Outcome worst : {Outcome::failed, Outcome::usage, Outcome::permission,
                                Outcome::limit, Outcome::no_memory, Outcome::missing}) {
        if (std::ranges::find(findings, worst, &Finding::outcome) != findings.end()) {
            return worst;
        }
    }
    return Outcome::ok;
}

Diagnosis diagnose(size_t size) {
    Diagnosis diagnosis;
    check_module(diagnosis, size);
    check_machine(diagnosis);
    check_gpus(diagnosis);
    check_path(diagnosis, size);
    return diagnosis;
}

void print_text(const Diagnosis &diagnosis) {
    size_t problems = 0;
    for (const Finding &finding : diagnosis.findings) {
        const bool problem = finding.outcome != Outcome::ok;
        problems += problem ? 1 : 0;
        text::print("{:9}{:15}{}\n", finding.status(), finding.check, printable(finding.detail));
        if (!finding.fix.empty()) {
            text::print("{:24}{}: {}\n", "", problem ? "fix" : "try", printable(finding.fix));
        }
    }
    text::print("\n{} problem{}.\n", problems == 0 ? "No" : std::to_string(problems),
                problems == 1 ? "" : "s");
}

} // namespace tool
