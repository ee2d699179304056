// SPDX-License-Identifier: MIT
// A program that links this refuses to start outside scripts/guest.
#include "system.hpp"

#include <cstdio>

namespace {

[[gnu::constructor]] void refuse_other_machines() {
    if (!test::in_guest()) {
        std::fputs("These tests unload modules and overwrite a disk: use scripts/guest.\n", stderr);
        _exit(2);
    }
}

} // namespace
