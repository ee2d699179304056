// SPDX-License-Identifier: MIT
#include <array>

#include "injector.hpp"

namespace test {
namespace {

constexpr const char *counter_path = "/proc/self/fail-nth";

void set(const std::string &injector, const std::string &name, const std::string &value) {
    write_file("/sys/kernel/debug/" + injector + "/" + name, value);
}

void set_in_all(const std::string &name, const std::string &value) {
    for (const char *injector : {"failslab", "fail_page_alloc", "fail_usercopy"}) {
        set(injector, name, value);
    }
}

// `filter` is "require" or "reject". /proc/kallsyms is sorted, so the next line has the function's
// end.
void filter_by_caller(const std::string &filter, const std::string &function) {
    const std::string symbols = read_file("/proc/kallsyms");
    const size_t name = symbols.find(" " + function + "\n");
    assert_int_not_equal(name, std::string::npos);
    const auto address_after = [&symbols](size_t newline) {
        return "0x" + symbols.substr(newline + 1, 16);
    };
    set_in_all(filter + "-start", address_after(symbols.rfind('\n', name)));
    set_in_all(filter + "-end", address_after(symbols.find('\n', name)));
}

} // namespace

Injecting::Injecting(const std::string &only_under) {
    if (access(counter_path, F_OK) != 0) {
        skip_because("this kernel has no fault injection");
    }
    set_in_all("verbose", "0");
    // What the slab allocator, the driver core and the module's start say when they get no memory.
    expect_kernel_warning("SLUB: Unable to allocate|  cache: |debugging increased min order|"
                          "  node [0-9]+: slabs: |kobject_add_internal failed for gpubuf|"
                          "gpubuf: cannot reserve");
    filter_by_caller("reject", "add_dma_entry"); // DMA debugging would turn itself off
    if (!only_under.empty()) {
        filter_by_caller("require", only_under);
    }
    // These apply once the counter has run out, and only to a task that is marked.
    for (const char *allocator : {"failslab", "fail_page_alloc"}) {
        set(allocator, "task-filter", "Y");
        set(allocator, "ignore-gfp-wait", "N");
        set(allocator, "times", "-1");
        set(allocator, "probability", "100");
    }
    set("fail_page_alloc", "ignore-gfp-highmem", "N");
    set("fail_page_alloc", "min-order", "0");
}

Injecting::~Injecting() {
    set_in_all("probability", "0");
    set_in_all("require-start", "0");
    set_in_all("require-end", std::to_string(UINT64_MAX));
}

long Injector::call(const std::function<long()> &system_call) {
    const Fd counter{counter_path, O_RDWR}, mark{"/proc/self/make-it-fail", O_WRONLY};
    const std::string nth = std::to_string(nth_);
    std::array<char, 16> left{};
    // A page fault of this program's own must not be what fails.
    assert_return_code(mlockall(MCL_CURRENT), errno);

    const bool is_armed = pwrite(mark, for_good_ ? "1" : "0", 1, 0) > 0 &&
                          pwrite(counter, nth.data(), nth.size(), 0) > 0;
    const long result = system_call();
    error_ = result == -1 ? errno : 0;
    // These copy too, so the counter can run out in any one of them.
    has_struck_ = pread(counter, left.data(), left.size(), 0) > 0 && left[0] == '0';
    while (pwrite(counter, "0", 1, 0) < 0 || pwrite(mark, "0", 1, 0) < 0) {
    }

    assert_true(is_armed);
    assert_return_code(munlockall(), errno);
    return result;
}

} // namespace test
