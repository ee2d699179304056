// SPDX-License-Identifier: MIT
// Linked into the library for `make coverage`: the harness's children leave by quick_exit(), which
// would otherwise lose their counts.
#include <cstdlib>

extern "C" void __gcov_dump();

[[gnu::constructor]] static void keep_counts_at_quick_exit() {
    std::at_quick_exit(__gcov_dump);
}
