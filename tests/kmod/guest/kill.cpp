// SPDX-License-Identifier: MIT
// Nothing is left of a process, wherever kill -9 finds it.
#include <array>
#include <csignal>
#include <random>

#include <sys/wait.h>

#include "kernel.hpp"
#include "machine.hpp"

using namespace test;

namespace {

// With the pages on per-CPU lists, which meminfo leaves out and which can be hundreds of MiB.
uint64_t free_memory() {
    write_file("/proc/sys/vm/stat_refresh", "1");
    uint64_t bytes = number_after(read_file("/proc/meminfo"), "MemFree:") * KiB;
    if (is_debug_kernel()) { // KASAN holds freed objects back, and kmemleak finds the lost ones
        bytes += number_after(read_file("/proc/meminfo"), "Slab:") * KiB;
    }
    const std::string zones = read_file("/proc/zoneinfo"), key = " count:";
    for (size_t at = zones.find(key); at != std::string::npos; at = zones.find(key, at + 1)) {
        bytes += number_after(zones, key, at) * page;
    }
    return bytes;
}

[[noreturn]] void allocate_forever(unsigned seed, int ready) {
    std::minstd_rand random{seed};
    const Fd file = allocate(buddy_size);
    assert_int_equal(write(ready, "", 1), 1);
    for (;;) {
        const size_t size = page << random() % 12 | page;
        const uint32_t count = 1 + uint32_t(random() % 2);
        assert_int_equal(try_free(file), 0);
        assert_int_equal(try_alloc(file, request(size, count)), 0);
        const Mapping memory{file, size * count};
        const Mapping implied{open_device(), size};
        memory.back() = implied.back() = std::byte{1};
    }
}

// Returns once the child holds its first buffer.
pid_t start_allocating(unsigned seed) {
    std::array<int, 2> ends{};
    assert_return_code(pipe(ends.data()), errno);
    Fd read_end{ends[0]}, write_end{ends[1]};
    const pid_t child = fork();
    assert_return_code(child, errno);
    if (child == 0) {
        allocate_forever(seed, write_end);
    }
    write_end.close();
    char byte = 0;
    assert_int_equal(read(read_end, &byte, 1), 1);
    return child;
}

} // namespace

TEST(a_thousand_killed_processes_leave_nothing_behind) {
    // Each held at least buddy_size, so one leak in ten would be well past this.
    constexpr uint64_t slack = 16 * MiB;
    allow_seconds(300);
    std::mt19937 random{1};
    const uint64_t before = free_memory();

    // Two at a time, so that one is also killed while it waits for the other.
    for (int round = 0; round < 500; ++round) {
        std::array<pid_t, 2> children{};
        for (pid_t &child : children) {
            child = start_allocating(static_cast<unsigned>(random()));
        }
        for (const pid_t child : children) {
            usleep(static_cast<useconds_t>(random() % 10'000));
            assert_return_code(kill(child, SIGKILL), errno);
        }
        for (const pid_t child : children) {
            int status = 0;
            assert_int_equal(waitpid(child, &status, 0), child);
            assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
        }
    }

    assert_true(eventually([] { return query().total_used == 0; }));
    assert_int_equal(query().lingering, 0);
    assert_true(eventually([before] { return free_memory() + slack >= before; }));
}
