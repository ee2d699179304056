// SPDX-License-Identifier: MIT
// How a recording or a replay went.
#pragma once

#include "outcome.hpp"
#include "recording/commands.hpp"

namespace tool {

inline Outcome outcome_of(const recording::Summary &summary) {
    return summary.error.empty() ? Outcome::ok : Outcome::failed;
}

/// The notes and the error, on standard error.
void print_messages(const recording::Summary &summary);

void print_text(const recording::Summary &summary);

} // namespace tool
