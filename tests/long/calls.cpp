// SPDX-License-Identifier: MIT
#include "calls.hpp"

#include <csignal>

#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>

#include "harness.hpp"

namespace test {

std::optional<uint64_t> kernel_function(const std::string &name) {
    const std::string symbols = read_file("/proc/kallsyms");
    for (const char end : {'\n', '\t'}) { // a module's name follows the tab
        if (const size_t at = symbols.find(' ' + name + end); at != std::string::npos) {
            return std::stoull(symbols.substr(symbols.rfind('\n', at) + 1, 16), nullptr, 16);
        }
    }
    return std::nullopt;
}

KernelCalls::KernelCalls(uint64_t address, uint64_t fatal_call) {
    perf_event_attr event{};
    event.size = sizeof event;
    event.type = PERF_TYPE_BREAKPOINT;
    event.bp_type = HW_BREAKPOINT_X;
    event.bp_addr = address;
    event.bp_len = sizeof(long);
    event.sample_period = fatal_call;
    // One for each CPU. A counter for this task would have the kernel patch its scheduler while
    // the other CPU runs it, which now and then crashes an emulated machine.
    for (int cpu = 0; cpu < get_nprocs(); ++cpu) {
        counters_.emplace_back(
            static_cast<int>(syscall(SYS_perf_event_open, &event, -1, cpu, -1, 0)));
    }
}

void KernelCalls::kill_this_process_at_the_fatal_call() const {
    for (const Fd &counter : counters_) {
        assert_return_code(fcntl(counter, F_SETOWN, getpid()), errno);
        assert_return_code(fcntl(counter, F_SETSIG, SIGKILL), errno);
        assert_return_code(fcntl(counter, F_SETFL, O_ASYNC), errno);
    }
}

uint64_t KernelCalls::count() const {
    uint64_t total = 0;
    for (const Fd &counter : counters_) {
        uint64_t count = 0;
        assert_int_equal(read(counter, &count, sizeof count), sizeof count);
        total += count;
    }
    return total;
}

} // namespace test
