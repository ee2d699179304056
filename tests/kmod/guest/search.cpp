// SPDX-License-Identifier: MIT
// What the search for long runs must keep away from, and when it stands in for the page allocator.
#include <sys/mount.h>
#include <sys/stat.h>

#include <deque>
#include <functional>
#include <optional>

#include "machine.hpp"

using namespace test;

namespace {

uint64_t failed_migrations() {
    return number_after(read_file("/proc/vmstat"), "pgmigrate_fail ");
}

constexpr size_t stuck_size = 256 * MiB;

// An address at which `wanted` would lie wholly in `memory`.
std::optional<uint64_t> place_in(Bytes memory, const gpubuf_ioc_alloc &wanted) {
    auto pages = frames(memory);
    std::ranges::sort(pages, std::greater{});
    const size_t span = wanted.segment_size / page - 1;
    for (size_t first = span; first < pages.size(); ++first) {
        const uint64_t address = pages[first] * page;
        if (address % wanted.alignment == 0 && pages[first - span] - pages[first] == span) {
            return address;
        }
    }
    return std::nullopt;
}

// The search's first candidate must hold only stuck pages. One page table among them would make
// it pass over the range for that reason instead. Linux gives out its free fragments first, so
// this may need several pieces of stuck memory.
void assert_is_passed_over(const std::function<Bytes()> &add_stuck_memory) {
    auto wanted = request(2 * MiB);
    wanted.alignment = 2 * largest_buddy_block(); // which only the search can give
    std::optional<uint64_t> address;
    for (int pieces = 0; pieces < 8 && !address; ++pieces) {
        address = place_in(add_stuck_memory(), wanted);
    }
    if (!address) {
        fail_msg("the stuck memory is too fragmented to hold an aligned segment");
        return;
    }
    wanted.max_phys_addr = *address + wanted.alignment - 1;
    const uint64_t before = failed_migrations();
    const Fd file = allocate(wanted);
    assert_in_range(failed_migrations() - before, 0, 100);
}

} // namespace

TEST(search_does_not_try_to_move_pinned_pages) {
    std::deque<Mapping> pieces;
    std::deque<Fd> pins;
    assert_is_passed_over([&]() -> Bytes {
        const Mapping &memory = pieces.emplace_back(stuck_size);
        fill(memory, 1); // pages that the pin faults in would lie among the page tables
        pins.push_back(pin(memory));
        return memory;
    });
}

TEST(search_does_not_try_to_move_ramfs) {
    mkdir("/guest/ramfs", 0700);
    assert_return_code(mount("none", "/guest/ramfs", "ramfs", 0, nullptr), errno);
    std::deque<Mapping> pieces;
    assert_is_passed_over([&]() -> Bytes {
        // Written before it is mapped, so that no page tables lie among its pages.
        const std::string path = "/guest/ramfs/" + std::to_string(pieces.size());
        const Fd file{open(path.c_str(), O_RDWR | O_CREAT, 0600)};
        const std::vector<char> ones(MiB, 1);
        for (size_t size = 0; size < stuck_size; size += ones.size()) {
            assert_int_equal(write(file, ones.data(), ones.size()), ones.size());
        }
        const Mapping &memory = pieces.emplace_back(file, stuck_size);
        fill(memory, 1);
        return memory;
    });
    pieces.clear();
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
