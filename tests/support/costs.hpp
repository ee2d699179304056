// SPDX-License-Identifier: MIT
// What a process spends: heap allocations, wake-ups, memory and time. Link optional/malloc.cpp for
// the first.
#pragma once

#include <cstdint>

#include <sys/resource.h>

#include "machine.hpp"

namespace test {

/// By any thread, and by any route: operator new and exceptions go through malloc too.
uint64_t heap_allocations();

/// How often any of this process's threads has gone to sleep.
inline long sleeps() {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw;
}

/// From now on this process can map only so much more, and is killed after so much CPU time.
inline void cap_memory_and_time(size_t more_bytes, unsigned cpu_seconds) {
    const rlim_t bytes = number_after(read_file("/proc/self/status"), "VmSize:") * KiB + more_bytes;
    const rlimit memory{bytes, bytes};
    const rlimit time{cpu_seconds, cpu_seconds};
    assert_true(setrlimit(RLIMIT_AS, &memory) == 0 && setrlimit(RLIMIT_CPU, &time) == 0);
}

} // namespace test
