// SPDX-License-Identifier: MIT
// Long runs on a machine that has been in use. Ageing is slow and cannot be undone, so each test
// checks several promises, and is the last in its guest.
#include <cstdio>

#include "ageing.hpp"
#include "kernel.hpp"
#include "stopwatch.hpp"

using namespace test;

namespace {

constexpr uid_t user = 1000;
constexpr size_t full_excess = 33 * GiB / 10;

// The debug kernel is some ten times slower at making a file.
size_t full_file_count() {
    return is_debug_kernel() ? 20'000 : 200'000;
}

gpubuf::Buffer contiguous(size_t count, size_t size, size_t alignment = 0) {
    return gpubuf::Buffer{count * size,
                          {.contiguous = true, .segment_size = size, .alignment = alignment}};
}

gpubuf::Buffer assert_given(size_t count, size_t size, const char *source) {
    const Stopwatch watch;
    gpubuf::Buffer buffer = contiguous(count, size);
    std::printf("# %zu x %zu MiB: given in %.2f s\n", count, size / MiB, watch.seconds());

    assert_string_equal(gpubuf::module_entries().back().source, source);
    assert_true(is_zero(buffer.host()));
    for (size_t index = 0; index < count && geteuid() == 0; ++index) {
        assert_true(is_one_run(frames(buffer.host().subspan(index * size, size))));
    }
    return buffer;
}

// The size must be under the cap and under the available memory, so that the search has to say no.
void assert_refused_at_once(size_t count, size_t size, const std::string &reserve,
                            size_t alignment = 0) {
    const Usage usage;
    const Stopwatch watch;
    assert_error(GPUBUF_ERROR_NO_MEMORY,
                 "is free, but fragmented; use smaller segments, or load the module with reserve=" +
                     reserve,
                 [=] { contiguous(count, size, alignment); });
    const double seconds = watch.seconds();
    std::printf("# %zu x %zu MiB: refused in %.2f s\n", count, size / MiB, seconds);
    assert_true(seconds < (is_debug_kernel() ? 20 : 1));
    assert_int_equal(usage.bytes(), 0);
}

} // namespace

TEST(aged_machine_gives_long_runs_or_refuses_at_once) {
    allow_seconds(1500);
    AgedMachine machine{full_file_count()};
    assert_given(1, GiB, "huge");

    machine.churn(full_excess);
    assert_given(16, 32 * MiB, "huge");
    assert_given(4, 256 * MiB, "huge");

    assert_refused_at_once(1, 3 * GiB, "3G");
    // Some of these segments can be had, and clearing them first would take seconds.
    assert_refused_at_once(7, 512 * MiB, "3584M");
}

TEST(reserve_gives_an_ordinary_user_a_gibibyte_after_churn) {
    allow_seconds(1500);
    const Reloaded module{"reserve=2G"};
    AgedMachine machine{full_file_count()};
    machine.churn(full_excess);
    as_user(user, [] { assert_given(1, GiB, "reserve"); });
}

// For a guest of 4 GiB. The large reserve leaves less to age.
TEST(brief_ageing_leaves_long_runs_and_the_reserve) {
    if (is_debug_kernel()) {
        skip_because("the earlier suites leave this kernel no long run; the full forms run on it");
    }
    const Reloaded module{"reserve=2G"};
    AgedMachine machine{2'000};
    machine.churn(128 * MiB);
    as_user(user, [] { assert_given(1, 256 * MiB, "reserve"); });

    // With too little of the reserve left, the rest has to be found in the aged memory.
    const auto count = static_cast<uint32_t>((query().reserve_free - 24 * MiB) / huge_size);
    const Fd most_of_the_reserve = allocate(huge_size, count);
    assert_given(4, 32 * MiB, "huge");
    assert_refused_at_once(1, GiB, "", GiB);
}
