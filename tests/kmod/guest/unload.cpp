// SPDX-License-Identifier: MIT
// rmmod is refused while anything is live, and works as soon as nothing is.
#include "machine.hpp"

using namespace test;

namespace {

constexpr const char *module = "kmod/gpubuf.ko";

void assert_unloads() {
    assert_true(eventually([] { return try_rmmod() == 0; }));
    assert_int_equal(access(GPUBUF_DEVICE_PATH, F_OK), -1);
}

template <typename Hold> void assert_blocks_unloading(Hold hold) {
    {
        const auto holder = hold();
        assert_int_equal(try_rmmod(), EWOULDBLOCK);
    }
    assert_unloads();
    assert_int_equal(try_insmod(module), 0);
}

} // namespace

TEST(unloading_waits_for_a_file) {
    assert_blocks_unloading([] { return allocate(page); });
}

TEST(unloading_waits_for_a_mapping) {
    assert_blocks_unloading([] { return Mapping{open_device(), page}; });
}

TEST(unloading_waits_for_a_dmabuf) {
    assert_blocks_unloading([] { return export_range(allocate(page), 0, page); });
}

TEST(unloading_waits_for_a_lingering_buffer) {
    assert_blocks_unloading([] { return splice_first_page(Mapping{open_device(), page}); });
}

TEST(loading_takes_the_caps) {
    const uint64_t half = query().total_limit;
    const Reloaded lower{"max_percent=10 user_max_percent=0"};
    assert_in_range(query().total_limit, half / 5 - page, half / 5 + page);
    as_user(1000, [] { assert_int_equal(try_alloc(open_device(), request(page)), EDQUOT); });
}
