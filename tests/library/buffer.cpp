// SPDX-License-Identifier: MIT
// Buffers, on every backend.
#include <linux/capability.h>

#include "backends.hpp"

using namespace gpubuf;
using namespace test;

BACKEND_TEST(a_buffer_is_zeroed_present_and_says_what_it_is) {
    for (const size_t size : {size_t{1}, 4 * MiB, 4 * MiB + page, size_t{24'883'200}}) {
        const Buffer buffer{size, {.backend = backend}};
        assert_int_equal(buffer.size(), size);
        assert_int_equal(reinterpret_cast<uintptr_t>(buffer.host().data()) % page, 0);
        const Bytes pages{buffer.host().data(), (size + page - 1) / page * page};
        assert_true(is_all_present(pages));
        assert_true(is_zero(pages));
        fill(pages, size);
        assert_true(is_filled(pages, size));

        const BufferInfo info = buffer.info();
        assert_true(info.backend == backend);
        assert_int_equal(info.contiguous, backend == Backend::module);
        assert_int_equal(info.id != 0, backend == Backend::module);
        assert_int_equal(info.segment_size, pages.size());
        assert_int_equal(info.segment_count, 1);
        assert_string_equal(info.fallback_reason.c_str(), "");
    }
}

BACKEND_TEST(a_destroyed_buffer_leaves_nothing_behind) {
    const auto address_space = [] { return proc_number("/proc/self/status", "VmSize:"); };
    const auto cycle = [backend] { Buffer(9 * MiB, {.backend = backend}); };
    cycle();
    const size_t files = open_files();
    const uint64_t kib = address_space();
    for (int round = 0; round < 20; ++round) {
        cycle();
    }
    assert_int_equal(open_files(), files);
    assert_in_range(address_space(), 0, kib + 1024);
}

TEST(thp_is_really_mapped_by_huge_pages) {
    require(Backend::thp);
    const Buffer buffer{33 * MiB, {.backend = Backend::thp}};
    assert_int_equal(proc_number("/proc/self/smaps_rollup", "ShmemPmdMapped:") * KiB,
                     32 * MiB + huge_page());
}

TEST(physical_addresses_agree_with_pagemap) {
    require(Backend::module);
    const Buffer buffer{15 * MiB, {.contiguous = true, .segment_size = 5 * MiB}};
    const auto actual = frames(buffer.host());
    assert_int_equal(buffer.info().segment_count, 3);
    for (const size_t offset : {size_t{0}, 5 * MiB - 1, 5 * MiB, 15 * MiB - 1}) {
        assert_int_equal(buffer.phys_addr(offset), actual[offset / page] * page + offset % page);
    }
    assert_error(GPUBUF_ERROR_INVALID, "outside", [&] { (void)buffer.phys_addr(15 * MiB); });
    drop_capability(CAP_SYS_RAWIO);
    assert_error(GPUBUF_ERROR_PERMISSION, "CAP_SYS_RAWIO", [&] { (void)buffer.phys_addr(); });
}

TEST(moving_a_buffer_moves_its_memory) {
    Buffer first{page};
    const auto *data = first.host().data();
    Buffer second{std::move(first)};
    assert_int_equal(first.size(), 0); // NOLINT(bugprone-use-after-move)
    first = Buffer{2 * page};
    first = std::move(second);
    assert_ptr_equal(first.host().data(), data);
    assert_true(is_zero(first.host()));
}
