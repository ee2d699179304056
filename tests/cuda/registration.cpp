// SPDX-License-Identifier: MIT
// Registering memory: once, from any thread, for any GPU, in any start-up order.
#include <vector>

#include <sys/mman.h>

#include "checks.hpp"

using namespace gpubuf;
using namespace test;

TEST(works_before_any_cuda_call) {
    const Buffer buffer{3 * MiB, {.gpu = 0}};
    assert_null(current_context());
    assert_usable(buffer);
}

TEST(works_after_the_application_recorded_an_event) {
    app::use_gpu(0);
    app::record_event();
    const auto *before = current_context();
    const Buffer buffer{3 * MiB, {.gpu = 0}};
    assert_ptr_equal(current_context(), before);
    assert_usable(buffer);
}

TEST(registers_on_first_use_and_unregisters_at_the_end) {
    app::use_gpu(0);
    std::vector<uint8_t> memory(100'000);
    {
        const auto buffer = Buffer::wrap(&memory[3], memory.size() - 3);
        assert_int_equal(allocation_id(&memory[3]), 0);
        assert_usable(buffer);
        assert_int_not_equal(allocation_id(&memory[3]), 0);
        assert_true(buffer.info().backend == Backend::foreign);
    }
    assert_int_equal(allocation_id(&memory[3]), 0);
    assert_int_equal(memory[2], 0);
    assert_int_equal(memory[3], 42);
}

TEST(every_segment_is_in_one_registration) {
    app::use_gpu(0);
    const Buffer buffer{6 * MiB, {.gpu = 0, .segment_size = MiB}};
    const auto bytes = buffer.host();
    assert_int_not_equal(allocation_id(&bytes.front()), 0);
    assert_int_equal(allocation_id(&bytes.front()), allocation_id(&bytes.back()));
    assert_usable(buffer);
}

TEST(eight_fresh_threads_get_device_pointers_and_launch) {
    constexpr size_t part = 64 * KiB;
    const int gpus = gpu_count();
    const Buffer buffer{8 * part}; // the threads race to register it
    std::vector<std::thread> threads(8);
    for (size_t i = 0; i < threads.size(); ++i) {
        threads[i] = std::thread{[&buffer, i, gpu = static_cast<int>(i) % gpus] {
            auto *device = buffer.device<uint8_t>(gpu) + i * part;
            assert_null(current_context());
            assert_usable(buffer.host<uint8_t>().subspan(i * part, part), device, stream_on(gpu));
        }};
    }
    for (std::thread &thread : threads) {
        thread.join();
    }
    assert_true(all_are(buffer.host<uint8_t>(), 42));
}

TEST(one_registration_serves_two_gpus) {
    require_two_gpus();
    app::use_gpu(0);
    const auto *before = current_context();
    const Buffer buffer{MiB, {.gpu = 1}};
    assert_ptr_equal(current_context(), before);
    const auto id = allocation_id(buffer.host().data());
    assert_usable(buffer, 0);
    assert_usable(buffer, 1);
    assert_int_equal(allocation_id(buffer.host().data()), id);
}

TEST(read_only_memory_needs_to_be_wrapped_as_such) {
    auto *host = static_cast<uint8_t *>(
        mmap(nullptr, MiB, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    std::fill_n(host, MiB, 7);
    assert_int_equal(mprotect(host, MiB, PROT_READ), 0);
    assert_error(GPUBUF_ERROR_INVALID, "read-only", [&] { (void)Buffer::wrap(host, MiB, 0); });

    const auto from = Buffer::wrap(host, MiB, 0, Access::read_only);
    const Buffer to{MiB};
    auto *stream = stream_on(0);
    app::launch(stream, {.to = to.device(), .from = from.device(), .size = MiB, .addend = 1});
    assert_int_equal(app::finish(stream), 0);
    assert_true(all_are(to.host<uint8_t>(), 8));
}

TEST(wrapping_registered_memory_is_refused_and_harmless) {
    const Buffer buffer{MiB, {.gpu = 0}};
    assert_error(GPUBUF_ERROR_BUSY, "registered already",
                 [&] { (void)Buffer::wrap(&buffer.host()[4096], 4096, 0); });
    assert_usable(buffer);
}

TEST(a_gpu_that_does_not_exist_is_named) {
    assert_error(GPUBUF_ERROR_NO_GPU, "no GPU 99", [] { const Buffer buffer{MiB, {.gpu = 99}}; });
    assert_error(GPUBUF_ERROR_NO_GPU, "no GPU 99", [] { const Scratch scratch{99}; });
    const Buffer buffer{MiB};
    assert_error(GPUBUF_ERROR_INVALID, "GPU -1", [&] { (void)buffer.device(no_gpu); });
    assert_usable(buffer);
}

TEST(hidden_gpus_are_a_named_error) {
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    assert_int_equal(gpu_count(), 0);
    assert_error(GPUBUF_ERROR_NO_GPU, "CUDA_VISIBLE_DEVICES", [] { Pool(MiB, 2, {.gpu = 0}); });
    assert_int_equal(Buffer{MiB}.size(), MiB);
}
