// SPDX-License-Identifier: MIT
// The frame loop: source -> gpubuf ring -> filter -> gpubuf slot -> output.
#pragma once

#include "options.hpp"
#include "report.hpp"

namespace grab {

/// Throws only before the first frame. A later failure is in the summary, beside what was done.
Summary run_pipeline(const Options &options);

} // namespace grab
