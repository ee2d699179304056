// SPDX-License-Identifier: MIT
// Gigabytes in one run, on a machine that has just booted.
#include <cstdio>

#include "stopwatch.hpp"

#include "machine.hpp"

using namespace test;

namespace {

void assert_given_repeatedly(size_t size, int rounds) {
    // The guest fails on any stall that the kernel logs. This has it log one after 4 s, not 20.
    const Setting watchdog{"/proc/sys/kernel/watchdog_thresh", "2"};
    for (int round = 0; round < rounds; ++round) {
        const Stopwatch watch;
        const gpubuf::Buffer buffer{size, {.contiguous = true}};
        std::printf("# %zu MiB: given in %.2f s, at %zu MiB\n", size / MiB, watch.seconds(),
                    static_cast<size_t>(buffer.phys_addr() / MiB));
        assert_true(is_one_run(frames(buffer.host())));
        for (const Bytes end : {buffer.host().first(MiB), buffer.host().last(MiB)}) {
            assert_true(is_zero(end));
            fill(end, 1);
        }
    }
}

void assert_pin_reads(int pinned, size_t offset, uint64_t seed) {
    const Mapping copy{page};
    assert_int_equal(pread(pinned, copy.data(), page, offset), page);
    assert_true(is_filled(copy, seed));
}

} // namespace

TEST(fresh_machine_gives_3_gib_eight_times_running) {
    allow_seconds(600);
    assert_given_repeatedly(3 * GiB, 8);
}

TEST(fresh_buffer_past_4_gib_is_mapped_exported_and_pinned) {
    constexpr size_t last = 4 * GiB;
    const size_t size = last + page;
    allow_seconds(600);
    const Parameter cap{"max_percent", 75};
    const Usage usage;
    {
        const Fd file = allocate(size);
        const Mapping whole{file, size};
        assert_true(is_one_run(frames(whole)));
        fill(whole.first(page), 1);
        fill(whole.last(page), 2);
        assert_true(is_filled(Mapping{file, page}, 1));
        assert_true(is_filled(Mapping{file, page, last}, 2));
        assert_int_equal(try_map(file, page, size), EINVAL);

        const Fd dmabuf = export_range(file, 0, size);
        assert_int_equal(lseek(dmabuf, 0, SEEK_END), size);
        assert_true(is_filled(Mapping{dmabuf, page}, 1));
        assert_true(is_filled(Mapping{export_range(file, last, page), page}, 2));
        assert_pin_reads(pin(Mapping{dmabuf, page, last}), 0, 2);

        const Fd pinned = pin(whole);
        assert_pin_reads(pinned, 0, 1);
        assert_pin_reads(pinned, last, 2);
    }
    assert_true(usage.returns_to_zero());
}

TEST(brief_run_is_given_three_times_running) {
    assert_given_repeatedly(512 * MiB, 3);
}
