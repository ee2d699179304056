// SPDX-License-Identifier: MIT
#pragma once

#include "system.hpp"

namespace test {

/// Whether this is the kernel of scripts/debug-kernel, which is many times slower.
inline bool is_debug_kernel() {
    return read_file("/proc/sys/kernel/osrelease").ends_with("-debug\n");
}

} // namespace test
