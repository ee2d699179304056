// SPDX-License-Identifier: MIT
// No page is zeroed twice, with or without init_on_alloc. The judge is a counting breakpoint on the
// kernel's clear_page(), which the page allocator and the module both end in.
#include <cstdio>

#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>

#include "machine.hpp"

using namespace test;

namespace {

constexpr size_t size = 16 * MiB;

// The variant for the guest's processor, which has no ERMS.
uint64_t clear_page_address() {
    static const uint64_t address = [] {
        const std::string symbols = read_file("/proc/kallsyms");
        const size_t name = symbols.find(" T clear_page_rep\n");
        if (name == std::string::npos) {
            assert_contains(symbols, " __clear_pages_unrolled\n");
            skip_because("this kernel clears pages inline, where no breakpoint can count them");
        }
        return std::stoull(symbols.substr(symbols.rfind('\n', name) + 1, 16), nullptr, 16);
    }();
    return address;
}

uint64_t pages_cleared_by(const std::function<void()> &body) {
    perf_event_attr event{};
    event.size = sizeof event;
    event.type = PERF_TYPE_BREAKPOINT;
    event.bp_type = HW_BREAKPOINT_X;
    event.bp_addr = clear_page_address();
    event.bp_len = sizeof(long);
    // One for each CPU. A counter for this task would have the kernel patch its scheduler while
    // the other CPU runs it, which now and then crashes an emulated machine.
    std::vector<Fd> counters;
    for (int cpu = 0; cpu < get_nprocs(); ++cpu) {
        counters.emplace_back(
            static_cast<int>(syscall(SYS_perf_event_open, &event, -1, cpu, -1, 0)));
    }
    body();
    uint64_t total = 0;
    for (const Fd &counter : counters) {
        uint64_t count = 0;
        assert_int_equal(read(counter, &count, sizeof count), sizeof count);
        total += count;
    }
    return total;
}

// Page tables clear a few more, and loading a module about 1,500.
void assert_cleared_once(const std::function<void()> &body) {
    const size_t pages = size / page, cleared = pages_cleared_by(body);
    std::printf("# %zu pages cleared for a buffer of %zu\n", cleared, pages);
    assert_in_range(cleared, pages, pages + pages * 3 / 4);
}

} // namespace

TEST(each_page_is_cleared_once_whatever_its_source) {
    assert_cleared_once([] { const Mapping buddy{allocate(MiB, size / MiB), size}; });
    assert_cleared_once([] { const Mapping huge{allocate(size), size}; });

    // The reserve is cleared when it is loaded and when it is freed, and not when it is taken.
    std::optional<Reloaded> module;
    assert_cleared_once([&] { module.emplace("reserve=" + std::to_string(size)); });
    for (int round = 0; round < 2; ++round) {
        std::optional<Fd> file;
        assert_in_range(pages_cleared_by([&] { file = allocate(size); }), 0, size / page / 4);
        assert_int_equal(query().reserve_free, 0);
        assert_cleared_once([&] { file.reset(); });
    }
}
