// SPDX-License-Identifier: MIT
// A GPU's description, and the check that moves a pattern through it.
#include <cstdlib>
#include <vector>

#include <sys/mman.h>

#include "checks.hpp"

using namespace gpubuf;
using namespace test;

TEST(gpu_info_describes_each_gpu) {
    for (int gpu = 0; gpu < gpu_count(); ++gpu) {
        const GpuInfo info = gpu_info(gpu);
        assert_true(info.name[0] != '\0');
        assert_contains(info.pci_address, ":");
        assert_true(info.driver_version >= 12000);
        assert_true(info.memory >= GiB);
        assert_int_equal(info.host_mapping, 1);
        assert_int_equal(info.shared_memory_per_block, 48 * KiB);
        assert_true(info.shared_memory_opt_in >= info.shared_memory_per_block);
    }
    assert_null(current_context());
    assert_error(GPUBUF_ERROR_NO_GPU, "there is no GPU", [] { gpu_info(gpu_count()); });

    gpubuf_gpu_info unsized{};
    assert_int_equal(gpubuf_gpu_get_info(0, &unsized), GPUBUF_ERROR_INVALID);
    assert_int_equal(gpubuf_gpu_get_info(0, nullptr), GPUBUF_ERROR_INVALID);
}

TEST(verify_leaves_a_buffer_zeroed_and_usable) {
    const Buffer buffer{MiB + 1};
    for (int gpu = 0; gpu < gpu_count(); ++gpu) {
        self_test(buffer, gpu);
        assert_true(all_are(buffer.host<uint8_t>(), 0));
    }
    assert_null(current_context());
    assert_usable(buffer);
}

TEST(verify_touches_nothing_beside_the_buffer) {
    std::vector<uint8_t> memory(40'000, 7);
    self_test(Buffer::wrap(memory.data() + 3, memory.size() - 6));
    assert_true(all_are(std::span{memory}.first(3), 7));
    assert_true(all_are(std::span{memory}.subspan(3, memory.size() - 6), 0));
    assert_true(all_are(std::span{memory}.last(3), 7));
}

TEST(verify_names_a_wrong_byte) {
    if (!std::string_view{gpu_info().name}.starts_with("Stand-in")) {
        skip_because("only the stand-in corrupts a byte on request");
    }
    setenv("STAND_IN_CORRUPT", "4097", 1);
    assert_error(GPUBUF_ERROR_GPU, "byte 4097 is", [] { self_test(Buffer{MiB}); });
}

TEST(verify_refuses_what_it_cannot_write) {
    void *memory = mmap(nullptr, MiB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const auto buffer = Buffer::wrap(memory, MiB, no_gpu, Access::read_only);
    assert_error(GPUBUF_ERROR_INVALID, "read-only", [&] { self_test(buffer); });
    assert_int_equal(gpubuf_buffer_self_test(nullptr, 0), GPUBUF_ERROR_INVALID);
}
