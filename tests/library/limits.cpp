// SPDX-License-Identifier: MIT
// The longest inputs that are allowed, and longer ones, under a cap on memory and time.
#include <vector>

#include "costs.hpp"

using namespace gpubuf;
using namespace test;

TEST(the_longest_size_is_read_and_a_longer_one_is_not_even_copied) {
    const std::string vast(16 * MiB, '0');
    cap_memory_and_time(8 * MiB, 10);
    assert_int_equal(parse_size(std::string{"64M"}.insert(0, 253, '0')), 64 * MiB);
    assert_int_equal(parse_size(std::string{"0.K"}.insert(2, 253, '9')), KiB);
    assert_int_equal(parse_size(std::string{"7"}.append(255, ' ')), 7);
    for (const char *text : {vast.c_str() + vast.size() - 257, vast.c_str()}) {
        uint64_t bytes = 0;
        assert_int_equal(gpubuf_parse_size(text, &bytes), GPUBUF_ERROR_INVALID);
        assert_contains(gpubuf_last_error(), "is longer than 256 bytes");
    }
}

TEST(the_longest_label_is_taken_and_a_longer_one_is_not_even_copied) {
    const MemoryOptions vast{.label = std::string(16 * MiB, 'x')};
    cap_memory_and_time(8 * MiB, 10);
    assert_int_equal(Buffer(1, {.label = std::string(63, 'x')}).size(), 1);
    assert_error(GPUBUF_ERROR_INVALID, "longer than 63 bytes", [&] { Buffer(1, vast); });
}

TEST(a_pool_has_the_most_slots_and_no_more) {
    cap_memory_and_time(GPUBUF_MAX_SLOTS * page + 256 * MiB, 30);
    Pool pool{1, GPUBUF_MAX_SLOTS, {.backend = Backend::pages}};
    std::vector<Slot> slots;
    while (auto slot = pool.try_acquire()) {
        slots.push_back(std::move(*slot));
    }
    assert_int_equal(slots.size(), GPUBUF_MAX_SLOTS);
    for (const size_t count : {size_t{GPUBUF_MAX_SLOTS + 1}, SIZE_MAX}) {
        assert_error(GPUBUF_ERROR_INVALID, "1 to 4096", [count] { Pool(1, count); });
    }
}
