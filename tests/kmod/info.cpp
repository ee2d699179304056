// SPDX-License-Identifier: MIT
// What QUERY, INFO and LIST report.
#include <array>
#include <cstring>

#include <linux/capability.h>

#include "device.hpp"

using namespace test;

TEST(query_describes_the_module) {
    const auto module = query();
    assert_int_equal(module.abi_version, GPUBUF_ABI_VERSION);
    assert_int_equal(module.page_size, page);
    assert_int_equal(module.max_segments, 4096);
    assert_true(module.features & GPUBUF_FEATURE_HUGE);
    assert_int_equal(module.buddy_limit, largest_buddy_block());
    assert_in_range(module.available, 1, uint64_t{page} * sysconf(_SC_PHYS_PAGES));
    assert_true(module.user_limit <= module.total_limit);
}

TEST(query_counts_whole_pages_of_every_segment) {
    const auto before = query();
    const Fd file = allocate(page + 1, 3);
    const auto after = query();
    assert_int_equal(after.user_used - before.user_used, 6 * page);
    assert_int_equal(after.total_used - before.total_used, 6 * page);
}

TEST(info_describes_the_buffer) {
    auto wanted = request(page + 1, 3);
    std::memset(wanted.label, 'x', sizeof(wanted.label) - 1);
    const auto buffer = info(allocate(wanted));
    assert_int_equal(buffer.segment_size, 2 * page);
    assert_int_equal(buffer.segment_count, 3);
    assert_int_equal(buffer.owner_uid, geteuid());
    assert_string_equal(buffer.label, wanted.label);
}

TEST(info_ids_are_never_reused) {
    const Fd file = allocate(page);
    const uint64_t first = info(file).id;
    assert_int_not_equal(first, 0);
    assert_int_equal(info(file).id, first);
    assert_int_equal(try_free(file), 0);
    assert_int_equal(try_alloc(file, request(page)), 0);
    assert_int_not_equal(info(file).id, first);
}

TEST(info_writes_no_more_entries_than_fit_or_exist) {
    constexpr uint32_t count = 3, untouched = 0xAAAAAAAA;
    const Fd file = allocate(page, count);
    for (const uint32_t capacity : {0U, 2U, count, 5U, UINT32_MAX}) {
        std::array<gpubuf_ioc_segment, 5> list{};
        list.fill({untouched, untouched, untouched});
        gpubuf_ioc_info argument{};
        argument.capacity = capacity;
        argument.segments = reinterpret_cast<uintptr_t>(list.data());
        assert_int_equal(try_ioctl(file, GPUBUF_IOC_INFO, &argument), 0);
        assert_int_equal(argument.segment_count, count);
        for (size_t i = 0; i < list.size(); ++i) {
            const bool listed = i < capacity && i < count;
            assert_int_equal(list[i].source, listed ? GPUBUF_SOURCE_BUDDY : untouched);
        }
    }
}

TEST(info_gives_no_physical_address_unless_asked) {
    assert_int_equal(segments(allocate(page)).front().phys_addr, 0);
}

TEST(info_refuses_physical_addresses_without_the_capability) {
    const Fd file = allocate(page);
    drop_capability(CAP_SYS_RAWIO);
    gpubuf_ioc_segment segment{};
    gpubuf_ioc_info argument{};
    argument.flags = GPUBUF_INFO_PHYS_ADDR;
    argument.capacity = 1;
    argument.segments = reinterpret_cast<uintptr_t>(&segment);
    assert_int_equal(try_ioctl(file, GPUBUF_IOC_INFO, &argument), EPERM);
    assert_int_equal(segment.phys_addr, 0);
}

TEST(list_describes_the_next_buffer) {
    auto wanted = request(page + 1, 3);
    wanted.label[0] = 'x';
    const Fd file = allocate(wanted);
    gpubuf_ioc_list entry{};
    entry.id = info(file).id - 1;
    assert_int_equal(try_ioctl(file, GPUBUF_IOC_LIST, &entry), 0);
    assert_int_equal(entry.id, info(file).id);
    assert_int_equal(entry.segment_size, 2 * page);
    assert_int_equal(entry.segment_count, 3);
    assert_int_equal(entry.owner_pid, getpid());
    assert_string_equal(entry.label, "x");
}
