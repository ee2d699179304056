// SPDX-License-Identifier: MIT
// The converter's kernels. Their own code runs, a thread at a time.
#pragma once

#include "convert/tile.hpp"
#include "state.hpp"

namespace stand_in {

struct Conversion {
    gpubuf::impl::convert::Job job;
    int blocks;
    int boxes;
    bool follows;
};

Result run_kernel(Lock &lock, RawContext context, Conversion conversion);

} // namespace stand_in
