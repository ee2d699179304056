// SPDX-License-Identifier: MIT
#pragma once

#include "system.hpp"

#include "harness.hpp"

namespace test {

/// Whether this is the kernel of scripts/debug-kernel, which is many times slower.
inline bool is_debug_kernel() {
    return read_file("/proc/sys/kernel/osrelease").ends_with("-debug\n");
}

/// Skips the test where the module leaves its pages out of a memory cgroup.
inline void require_cgroup_charges() {
    if (read_file("/proc/sys/kernel/osrelease").starts_with("5.10.")) {
        skip_because("Linux 5.10 cannot map a page that is charged to a cgroup");
    }
}

} // namespace test
