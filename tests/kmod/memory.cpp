// SPDX-License-Identifier: MIT
// What a buffer is made of: contiguous, zeroed, and placed as asked. pagemap is the judge.
#include <algorithm>
#include <bit>
#include <deque>

#include "device.hpp"

using namespace test;

namespace {

const size_t buddy_limit = largest_buddy_block();

// Memory that was never used is zero anyway, so go on until frames that we dirtied come back. The
// last ones freed wait on the kernel's per-CPU lists, where anyone can take one and so break up its
// block. Each round therefore frees twice as many buffers at once.
void assert_zero_after_dirtying(size_t size, uint32_t count = 1) {
    const size_t total = (size + page - 1) / page * page * count;
    const size_t most_held = std::clamp<size_t>(128 * MiB / total, 1, 512);
    const bool sees_frames = can_see_frames();
    std::vector<uint64_t> dirtied;
    for (size_t round = 0; round < (sees_frames ? 12 : 2); ++round) {
        std::deque<Mapping> held;
        while (held.size() < std::min(size_t{1} << round, most_held)) {
            const Mapping &memory = held.emplace_back(allocate(size, count), total);
            assert_true(is_zero(memory));
            if (sees_frames) {
                const auto these = frames(memory);
                if (have_common_frame(dirtied, these)) {
                    return;
                }
                dirtied.insert(dirtied.end(), these.begin(), these.end());
            }
            fill(memory, round);
        }
    }
    assert_false(sees_frames && in_guest());
}

// On Arm it is seldom 0.
uint64_t start_of_ram() {
    const std::string map = "\n" + read_file("/proc/iomem");
    const size_t line = map.rfind('\n', map.find(" : System RAM")) + 1;
    return std::strtoull(&map[line], nullptr, 16) / GiB * GiB;
}

void assert_contiguous(size_t size, uint32_t count = 1) {
    const Fd file = allocate(size, count);
    const size_t pages = (size + page - 1) / page;
    const Mapping memory{file, pages * page * count};
    const auto all = frames(memory);
    const auto list = segments(file, GPUBUF_INFO_PHYS_ADDR);
    const bool is_buddy = size <= buddy_limit && std::bit_ceil(size) - size <= 4 * MiB;

    assert_int_equal(list.size(), count);
    std::vector<uint64_t> earlier;
    for (size_t i = 0; i < count; ++i) {
        const auto segment = std::span{all}.subspan(i * pages, pages);
        assert_true(is_one_run(segment));
        assert_int_equal(list[i].phys_addr, segment.front() * page);
        assert_int_equal(list[i].source, is_buddy ? GPUBUF_SOURCE_BUDDY : GPUBUF_SOURCE_HUGE);
        assert_false(have_common_frame(earlier, segment));
        earlier.push_back(segment.front());
    }
}

struct Shape {
    Shape(const std::string &name, size_t size, uint32_t count = 1) noexcept
        : contiguous{"memory_is_contiguous_for_" + name, [=] { assert_contiguous(size, count); }},
          zero{"memory_is_zeroed_for_" + name, [=] { assert_zero_after_dirtying(size, count); }} {}

    Register contiguous, zero;
};

const Shape shapes[] = {
    {"1_byte", 1},
    {"the_buddy_limit", buddy_limit},
    {"the_buddy_limit_and_a_page", buddy_limit + page},
    {"a_4K_RGB_frame", 24'883'200},
    {"1_GiB", GiB},
    {"5_small_segments", 300 * KiB + 1, 5},
    {"3_huge_segments", buddy_limit + MiB + 1, 3},
    {"the_most_segments", 1, 4096},
};

} // namespace

// Shows that the tests above can fail.
TEST(memory_of_one_page_mapped_twice_is_not_one_run) {
    const Fd file{memfd_create("control", 0)};
    assert_return_code(ftruncate(file, page), errno);
    const Mapping memory{file, 2 * page};
    assert_ptr_equal(mmap(&memory[page], page, PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0),
                     &memory[page]);
    fill(memory, 1);
    assert_false(is_one_run(frames(memory)));
    assert_false(is_zero(memory));
}

TEST(memory_is_aligned_as_asked) {
    require_physical_addresses();
    for (const size_t size : {page, buddy_size, huge_size}) {
        for (const size_t alignment : {size_t{1}, 16 * page, buddy_limit, 2 * buddy_limit}) {
            auto wanted = request(size, 2);
            wanted.alignment = alignment;
            for (const auto &segment : segments(allocate(wanted), GPUBUF_INFO_PHYS_ADDR)) {
                assert_int_equal(segment.phys_addr % alignment, 0);
            }
        }
    }
}

TEST(memory_lies_below_the_address_limit) {
    require_physical_addresses();
    for (const size_t size : {buddy_size, huge_size}) {
        for (const uint64_t limit : {4 * uint64_t{GiB} - 1, start_of_ram() + 512 * MiB - 1}) {
            auto wanted = request(size, 2);
            wanted.max_phys_addr = limit;
            for (const auto &segment : segments(allocate(wanted), GPUBUF_INFO_PHYS_ADDR)) {
                assert_true(segment.phys_addr + size - 1 <= limit);
            }
        }
    }
}

// The run is taken in several chunks. Old kernels refuse one that shares a block with another.
TEST(memory_is_found_below_a_limit_in_the_middle_of_a_buddy_block) {
    require_physical_addresses();
    auto wanted = request(128 * MiB);
    wanted.max_phys_addr = start_of_ram() + GiB - 256 * MiB + buddy_limit / 2 - 1;
    const auto segment = segments(allocate(wanted), GPUBUF_INFO_PHYS_ADDR).front();
    assert_true(segment.phys_addr + wanted.segment_size - 1 <= wanted.max_phys_addr);
}

TEST(memory_below_an_impossible_limit_is_refused) {
    require_physical_addresses();
    const Usage usage;
    auto wanted = request(buddy_size);
    wanted.max_phys_addr = page - 1;
    assert_int_equal(try_alloc(open_device(), wanted), ENOMEM);
    assert_int_equal(usage.bytes(), 0);
}

TEST(memory_comes_from_the_node_asked_for) {
    for (const size_t size : {buddy_size, huge_size}) {
        auto wanted = request(size);
        wanted.node = segments(allocate(page)).front().node;
        wanted.flags = GPUBUF_ALLOC_ON_NODE;
        assert_int_equal(segments(allocate(wanted)).front().node, wanted.node);
        wanted.flags = GPUBUF_ALLOC_NEAR_NODE;
        assert_int_equal(info(allocate(wanted)).segment_size, size);
    }
}
