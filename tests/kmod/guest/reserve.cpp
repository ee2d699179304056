// SPDX-License-Identifier: MIT
// The reserve that is taken at load.
#include "machine.hpp"

using namespace test;

namespace {

uint32_t source_of(int fd) {
    return segments(fd).back().source;
}

} // namespace

TEST(reserve_serves_large_segments_outside_the_caps) {
    const Reloaded module{"reserve=64M user_max_percent=0"};
    assert_int_equal(query().reserve_size, 64 * MiB);
    as_user(1000, [] {
        const Fd file = allocate(huge_size + page, 8); // 8 MiB each, in granules
        assert_int_equal(source_of(file), GPUBUF_SOURCE_RESERVE);
        assert_int_equal(query().reserve_free, 0);
        assert_int_equal(query().total_used, 0);
        assert_int_equal(try_alloc(open_device(), request(huge_size)), EDQUOT);
    });
    assert_int_equal(query().reserve_free, 64 * MiB);
}

TEST(reserve_is_passed_over_where_it_does_not_suit) {
    const Reloaded module{"reserve=64M"};
    assert_int_equal(source_of(allocate(buddy_size)), GPUBUF_SOURCE_BUDDY);
    assert_int_equal(source_of(allocate(66 * MiB)), GPUBUF_SOURCE_HUGE);
    auto low = request(huge_size);
    low.max_phys_addr = segments(allocate(64 * MiB), GPUBUF_INFO_PHYS_ADDR)[0].phys_addr - 1;
    assert_int_equal(source_of(allocate(low)), GPUBUF_SOURCE_HUGE);

    // Two of the three segments fit, and have to go back.
    auto aligned = request(huge_size, 3);
    aligned.alignment = 32 * MiB;
    assert_int_equal(source_of(allocate(aligned)), GPUBUF_SOURCE_HUGE);
    assert_int_equal(query().reserve_free, 64 * MiB);

    aligned.segment_count = 1;
    const Fd first = allocate(huge_size);
    const auto segment = segments(allocate(aligned), GPUBUF_INFO_PHYS_ADDR)[0];
    assert_int_equal(segment.source, GPUBUF_SOURCE_RESERVE);
    assert_int_equal(segment.phys_addr % aligned.alignment, 0);
}

TEST(reserve_is_zeroed_on_first_use_and_on_reuse) {
    {
        const Mapping dirt{open_device(), 64 * MiB}; // where the reserve will be
        fill(dirt, 1);
    }
    const Reloaded module{"reserve=16M"};
    for (const size_t size : {5 * MiB, 6 * MiB, 16 * MiB, 16 * MiB}) {
        const Fd file = allocate(size);
        const Mapping memory{file, size};
        assert_int_equal(source_of(file), GPUBUF_SOURCE_RESERVE);
        assert_true(is_one_run(frames(memory)));
        assert_true(is_zero(memory));
        fill(memory, size);
    }
}

TEST(reserve_pages_that_are_pinned_are_never_reused) {
    const Reloaded module{"reserve=8M"};
    Fd pinned = pin(Mapping{open_device(), 8 * MiB}.last(page));
    assert_int_equal(query().lingering, 8 * MiB);
    assert_int_equal(source_of(allocate(8 * MiB)), GPUBUF_SOURCE_HUGE);
    pinned.close();
    assert_true(eventually([] { return query().reserve_free != 0; }));
    assert_int_equal(source_of(allocate(8 * MiB)), GPUBUF_SOURCE_RESERVE);
}

TEST(reserve_sizes_are_read_as_typed_or_refused) {
    for (const char *same : {"8M", "8m", "8MB", "8MiB", "8192K", "8388608", "7M"}) {
        const Reloaded module{std::string{"reserve="} + same};
        assert_int_equal(query().reserve_size, 8 * MiB);
        assert_int_equal(query().reserve_free, 8 * MiB);
    }

    const Reloaded restore{""};
    assert_int_equal(try_rmmod(), 0);
    expect_kernel_warning("reserve");
    const auto refused = [](const char *parameter, int error) {
        assert_int_equal(try_insmod("kmod/gpubuf.ko", parameter), error);
    };
    refused("reserve=1.5G", EINVAL);
    refused("reserve=G", EINVAL);
    refused("reserve=-1", EINVAL);
    refused("reserve=2Gx", EINVAL);
    refused("reserve=99999999999T", ERANGE);
    refused("reserve=1T", ENOMEM);
    refused("reserve=8M reserve_node=9", ENODEV);
}
