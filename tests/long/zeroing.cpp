// SPDX-License-Identifier: MIT
// No page is zeroed twice, with or without init_on_alloc. The judge is a counting breakpoint on the
// kernel's clear_page(), which the page allocator and the module both end in.
#include <cstdio>

#include "calls.hpp"

#include "machine.hpp"

using namespace test;

namespace {

constexpr size_t size = 16 * MiB;

// The variant for the guest's processor, which has no ERMS.
uint64_t clear_page_address() {
    static const std::optional<uint64_t> address = kernel_function("clear_page_rep");
    if (!address) {
        assert_true(kernel_function("__clear_pages_unrolled").has_value());
        skip_because("this kernel clears pages inline, where no breakpoint can count them");
    }
    return *address;
}

uint64_t pages_cleared_by(const std::function<void()> &body) {
    const KernelCalls clears{clear_page_address()};
    body();
    return clears.count();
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
