// SPDX-License-Identifier: MIT
// The C ABI's checks of its arguments, and its error messages.
#include <array>
#include <thread>

#include "backends.hpp"

using namespace gpubuf;
using namespace test;

namespace {

void assert_invalid(int status, const char *cause) {
    assert_int_equal(status, GPUBUF_ERROR_INVALID);
    assert_contains(gpubuf_last_error(), cause);
}

} // namespace

TEST(bad_sizes_and_options_name_their_cause) {
    const auto refused = [](const char *cause, size_t size, const MemoryOptions &options = {}) {
        assert_error(GPUBUF_ERROR_INVALID, cause, [&] { Buffer(size, options); });
    };
    refused("0 bytes", 0);
    refused("overflows", SIZE_MAX);
    refused("whole number of", MiB, {.segment_size = 1000});
    refused("power of two", MiB, {.alignment = 3 * MiB});
    refused("up to 1 GiB", MiB, {.alignment = 2 * GiB});
    refused("63 bytes", MiB, {.label = std::string(64, 'x')});
    refused("backend 5", MiB, {.backend = Backend::foreign});
    refused("node 900", MiB, {.node = 900});
    refused("node -7", MiB, {.node = -7});
    assert_int_equal(Buffer(1, {.label = std::string(63, '/')}).size(), 1);

    assert_error(GPUBUF_ERROR_INVALID, "1 to 4096", [] { Pool(1, 0); });
    assert_error(GPUBUF_ERROR_INVALID, "1 to 4096", [] { Pool(1, 4097); });
    assert_error(GPUBUF_ERROR_INVALID, "0 bytes", [] { Pool(0, 1); });
    assert_error(GPUBUF_ERROR_INVALID, "overflows", [] { Pool(SIZE_MAX / 2, 3); });
    assert_error(GPUBUF_ERROR_INVALID, "split", [] { Pool(MiB, 2, {.segment_size = page}); });
    assert_error(GPUBUF_ERROR_INVALID, "wrap", [] { (void)Buffer::wrap(nullptr, 1); });
}

TEST(null_arguments_are_errors_or_harmless) {
    void *pointer = &pointer;
    gpubuf_slot slot{};
    assert_invalid(gpubuf_buffer_create(1, nullptr, nullptr), "`buffer`");
    assert_invalid(gpubuf_buffer_device(nullptr, 0, &pointer), "`buffer`");
    assert_null(pointer);
    assert_invalid(gpubuf_buffer_get_info(Buffer{1}.handle(), nullptr), "`info`");
    assert_invalid(gpubuf_pool_acquire(nullptr, 0, &slot), "`pool`");
    assert_invalid(gpubuf_pool_acquire(Pool(1, 1).handle(), 0, nullptr), "`slot`");
    assert_invalid(gpubuf_scratch_get(nullptr, 1, nullptr, &pointer), "`scratch`");
    assert_invalid(gpubuf_gpu_count(nullptr), "`count`");
    gpubuf_buffer_destroy(nullptr);
    gpubuf_pool_destroy(nullptr);
    gpubuf_scratch_destroy(nullptr);
    assert_null(gpubuf_buffer_host(gpubuf_pool_buffer(nullptr)));
    assert_null(gpubuf_backend_name(-1));
}

TEST(a_struct_of_another_size_is_refused) {
    gpubuf_buffer *buffer = nullptr;
    const Buffer sound{1};
    for (const int more : {-8, 8}) {
        gpubuf_memory_options options = GPUBUF_MEMORY_OPTIONS_INIT;
        options.struct_size += more;
        assert_invalid(gpubuf_buffer_create(1, &options, &buffer), "_INIT");
        gpubuf_buffer_info info{};
        info.struct_size = static_cast<uint32_t>(sizeof info + more);
        assert_invalid(gpubuf_buffer_get_info(sound.handle(), &info), "struct_size");
    }
    gpubuf_memory_options options = GPUBUF_MEMORY_OPTIONS_INIT;
    options.flags = 1U << 20;
    assert_invalid(gpubuf_buffer_create(1, &options, &buffer), "flags in 0x100000");
}

TEST(each_thread_has_its_own_message) {
    assert_invalid(gpubuf_gpu_count(nullptr), "`count`");
    std::thread{[] {
        assert_string_equal(gpubuf_last_error(), "");
        assert_invalid(gpubuf_pool_release(nullptr, 0), "`pool`");
    }}.join();
    assert_contains(gpubuf_last_error(), "`count`");
}

TEST(asking_for_a_gpu_where_there_is_none_is_an_error) {
    if (gpu_count() != 0) {
        skip_because("this machine has a GPU");
    }
    assert_error(GPUBUF_ERROR_NO_GPU, "CUDA", [] { Buffer(MiB, {.gpu = 0}); });
    assert_error(GPUBUF_ERROR_NO_GPU, "CUDA", [] { Scratch{0}; });
    Pool pool{1, 1};
    assert_error(GPUBUF_ERROR_NO_GPU, "CUDA", [&] { pool.acquire().release_after(nullptr); });
    assert_true(pool.try_acquire().has_value());
}
