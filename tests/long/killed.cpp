// SPDX-License-Identifier: MIT
// kill -9 interrupts a long allocation. The judge is how many steps the module has started, not a
// clock: a breakpoint sends the signal at a chosen step, and counts those that follow.
#include <cstdio>
#include <filesystem>

#include <sched.h>

#include "calls.hpp"

#include "frames.hpp"

using namespace test;

namespace {

// Returns the steps started in all, each of which is a call of `function`.
uint64_t steps_if_killed_at(uint64_t step, const std::string &function, size_t size) {
    const Usage usage;
    const KernelCalls steps{kernel_function(function).value(), step};
    const Child child{[&steps, size] {
        steps.kill_this_process_at_the_fatal_call();
        _exit(try_alloc(open_device(), request(size)));
    }};
    child.assert_is_killed();
    assert_int_equal(usage.bytes(), 0);
    return steps.count();
}

void set_real_time_priority(pid_t thread, int priority) {
    const sched_param parameters{.sched_priority = priority};
    assert_return_code(sched_setscheduler(thread, SCHED_FIFO, &parameters), errno);
}

void take_over_the_first_cpu() {
    run_on_cpu(0);
    // Under PREEMPT_RT a kernel thread sends the signal, so it needs a priority above ours.
    for (const std::filesystem::path &process : std::filesystem::directory_iterator{"/proc"}) {
        if (read_file(process / "comm") == "irq_work/0\n") {
            set_real_time_priority(std::stoi(process.filename()), 2);
        }
    }
    set_real_time_priority(0, 1);
}

void assert_kill_interrupts(size_t size) {
    // The module's helper threads go on until the caller sees the signal. So that neither a busy
    // host nor a time slice can delay that, they share the caller's CPU and run while it sleeps.
    const Setting helpers{"/sys/devices/virtual/workqueue/cpumask", "1"};
    const Setting unthrottled{"/proc/sys/kernel/sched_rt_runtime_us", "-1"}; // or it logs a warning
    take_over_the_first_cpu();

    for (const auto &[function, step_size] :
         {std::pair{"take_chunk", 32 * MiB}, {"zero_granule", 2 * MiB}}) {
        const uint64_t all = size / step_size, fatal = all / 8;
        const uint64_t started = steps_if_killed_at(fatal, function, size);
        std::printf("# %zu MiB: killed at %s %ju of %ju, and %ju more started\n", size / MiB,
                    function, uintmax_t{fatal}, uintmax_t{all}, uintmax_t{started - fatal});
        assert_in_range(started, fatal, all * 3 / 4);
    }
}

} // namespace

TEST(fresh_allocation_of_3_gib_yields_to_kill) {
    allow_seconds(600);
    assert_kill_interrupts(3 * GiB);
}

TEST(brief_allocation_yields_to_kill) {
    assert_kill_interrupts(512 * MiB);
}
