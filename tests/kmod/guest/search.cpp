// SPDX-License-Identifier: MIT
// What the search for long runs must keep away from, and when it stands in for the page allocator.
#include <sys/mount.h>
#include <sys/stat.h>

#include "machine.hpp"

using namespace test;

namespace {

uint64_t failed_migrations() {
    return number_after(read_file("/proc/vmstat"), "pgmigrate_fail ");
}

constexpr size_t stuck_size = 256 * MiB;

// The last address of `size` contiguous bytes that all belong to `memory`.
uint64_t end_of_a_run_in(Bytes memory, size_t size) {
    auto pages = frames(memory);
    std::ranges::sort(pages);
    const size_t span = size / page - 1;
    for (size_t last = span; last < pages.size(); ++last) {
        if (pages[last] - pages[last - span] == span) {
            return (pages[last] + 1) * page - 1;
        }
    }
    fail_msg("the memory has no run of %zu bytes", size);
    return 0;
}

// The search's first candidate must hold only stuck pages. One page table among them would make
// it pass over the range for that reason instead.
void assert_is_passed_over(Bytes stuck) {
    auto wanted = request(largest_buddy_block() + 2 * MiB);
    wanted.max_phys_addr = end_of_a_run_in(stuck, wanted.segment_size + 6 * MiB); // room to align
    const uint64_t before = failed_migrations();
    const Fd file = allocate(wanted);
    assert_in_range(failed_migrations() - before, 0, 100);
}

} // namespace

TEST(search_does_not_try_to_move_pinned_pages) {
    const Mapping memory{stuck_size};
    fill(memory, 1); // pages that the pin faults in would lie among the page tables
    const Fd pinned = pin(memory);
    assert_is_passed_over(memory);
}

TEST(search_does_not_try_to_move_ramfs) {
    mkdir("/guest/ramfs", 0700);
    assert_return_code(mount("none", "/guest/ramfs", "ramfs", 0, nullptr), errno);
    {
        // Written before it is mapped, so that no page tables lie among its pages.
        const Fd file{open("/guest/ramfs/file", O_RDWR | O_CREAT, 0600)};
        const std::vector<char> piece(MiB, 1);
        for (size_t size = 0; size < stuck_size; size += piece.size()) {
            assert_int_equal(write(file, piece.data(), piece.size()), piece.size());
        }
        const Mapping memory{file, stuck_size};
        fill(memory, 1);
        assert_is_passed_over(memory);
    }
    assert_return_code(umount("/guest/ramfs"), errno);
}

TEST(large_pages_take_no_block_that_is_much_larger_than_the_segment) {
    const size_t block = largest_buddy_block();
    if (block <= 8 * MiB) {
        skip_because("needs pages of more than 4 KiB");
    }
    assert_int_equal(segments(allocate(block / 2 + MiB))[0].source, GPUBUF_SOURCE_HUGE);
    assert_int_equal(segments(allocate(block - MiB))[0].source, GPUBUF_SOURCE_BUDDY);
}

// A long-term pin of a driver's page in CMA retries for ever.
TEST(cma_is_never_used) {
    const uint64_t size =
        number_after(read_file("/proc/meminfo") + "CmaTotal: 0", "CmaTotal:") * KiB;
    if (size == 0) {
        skip_because("this kernel has no CMA");
    }
    const std::string command_line = read_file("/proc/cmdline");
    const uint64_t start = number_after(command_line, "M@") * MiB;
    for (const size_t segment : {MiB, 8 * MiB, size}) {
        auto wanted = request(segment, 2);
        wanted.max_phys_addr = start + size - 1;
        const Fd file = allocate(wanted);
        for (const auto &one : segments(file, GPUBUF_INFO_PHYS_ADDR)) {
            assert_true(one.phys_addr + segment <= start);
        }
        pin(Mapping{file, 2 * segment});
    }
}
