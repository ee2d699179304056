// SPDX-License-Identifier: MIT
// Gigabytes in one run, on a machine that has just booted.
#include <algorithm>
#include <csignal>
#include <cstdio>

#include <sys/wait.h>

#include "stopwatch.hpp"

#include "machine.hpp"

using namespace test;

namespace {

// The guest fails on any stall that the kernel logs. This has it log one after 4 s, not 20.
class StrictWatchdog {
public:
    StrictWatchdog() { write_file(path_, "2"); }
    ~StrictWatchdog() { write_file(path_, previous_); }

private:
    std::string path_ = "/proc/sys/kernel/watchdog_thresh", previous_ = read_file(path_);
};

void assert_given_repeatedly(size_t size, int rounds) {
    const StrictWatchdog watchdog;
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

// From kill -9, sent `delay` seconds into an allocation, until the process is gone.
double seconds_to_die(size_t size, double delay) {
    const Usage usage;
    const pid_t child = fork();
    assert_return_code(child, errno);
    if (child == 0) {
        const Fd file = allocate(size);
        pause();
        _exit(1);
    }
    assert_true(eventually([&usage, size] { return usage.bytes() == size; }));
    usleep(static_cast<useconds_t>(delay * 1e6));

    const Stopwatch watch;
    int status = 0;
    assert_return_code(kill(child, SIGKILL), errno);
    assert_int_equal(waitpid(child, &status, 0), child);
    const double seconds = watch.seconds();
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    assert_int_equal(usage.bytes(), 0);
    return seconds;
}

// A killed process must still give back what it took, but must not finish the allocation first.
// The bound comes from this machine's own speed, and a busy host gets three tries.
void assert_kill_interrupts(size_t size) {
    allocate(size); // the emulator is slow to touch memory for the first time
    const Stopwatch watch;
    Fd file = allocate(size);
    const double taking = watch.seconds();
    file.close();
    const double freeing = watch.seconds() - taking;

    for (const double progress : {0.05, 0.4}) {
        const double bound = freeing + taking / 4;
        double seconds = bound;
        for (int tries = 0; tries < 3 && seconds >= bound; ++tries) {
            seconds = seconds_to_die(size, progress * taking);
        }
        std::printf("# %zu MiB (%.2f s to take, %.2f to free): killed at %.0f%%, gone in %.2f s\n",
                    size / MiB, taking, freeing, 100 * progress, seconds);
        assert_true(seconds < bound);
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

TEST(fresh_allocation_of_3_gib_yields_to_kill) {
    allow_seconds(600);
    assert_kill_interrupts(3 * GiB);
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

TEST(brief_allocation_yields_to_kill) {
    assert_kill_interrupts(512 * MiB);
}
