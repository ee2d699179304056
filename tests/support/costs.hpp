// SPDX-License-Identifier: MIT
// What a process spends: heap allocations and wake-ups. Link costs/malloc.cpp for the first.
#pragma once

#include <cstdint>

#include <sys/resource.h>

namespace test {

/// By any thread, and by any route: operator new and exceptions go through malloc too.
uint64_t heap_allocations();

/// How often any of this process's threads has gone to sleep.
inline long sleeps() {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw;
}

} // namespace test
