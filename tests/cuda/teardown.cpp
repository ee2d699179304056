// SPDX-License-Identifier: MIT
// cudaDeviceReset(), fork() and exit(): a named error or a harmless destructor, never a crash.
#include <optional>
#include <vector>

#include "checks.hpp"

using namespace gpubuf;
using namespace test;

namespace {

// One of everything, all of it used, with a fence pending.
struct Handles {
    gpubuf_stream stream = stream_on(0);
    Buffer buffer{MiB, {.gpu = 0}};
    Pool pool{KiB, 3, {.gpu = 0}};
    Scratch scratch;
    Slot slot = pool.acquire();

    explicit Handles(uint64_t delay_ns = 50'000'000) {
        (void)scratch.get(KiB, stream);
        app::launch(stream, {.delay_ns = delay_ns});
        pool.acquire().release_after(stream);
    }

    void assert_all_fail(gpubuf_status code, const char *cause) {
        assert_error(code, cause, [this] { (void)buffer.device(); });
        assert_error(code, cause, [this] { (void)pool.acquire(); });
        assert_error(code, cause, [this] { slot.release_after(stream); });
        assert_error(code, cause, [this] { (void)scratch.get(KiB, stream); });
    }
};

} // namespace

TEST(a_reset_gives_a_named_error) {
    for (const bool restarted : {false, true}) {
        Handles handles;
        app::reset_gpu(0);
        if (restarted) {
            app::use_gpu(0);
        }
        handles.assert_all_fail(GPUBUF_ERROR_GPU_RESET, "cudaDeviceReset");
        handles.buffer.host()[0] = std::byte{1}; // the memory is still there
    }
    assert_usable(Buffer{MiB, {.gpu = 0}});
}

TEST(a_reset_at_any_moment_of_a_fence_is_harmless) {
    for (uint64_t round = 0; round < 12; ++round) {
        Handles handles{round * round * 2'000'000};
        app::reset_gpu(0);
        assert_error(GPUBUF_ERROR_GPU_RESET, "", [&] { (void)handles.pool.acquire(); });
    }
}

TEST(a_handle_from_before_a_reset_leaves_a_newer_registration_alone) {
    std::vector<uint8_t> memory(MiB);
    std::optional<Buffer> stale{Buffer::wrap(memory.data(), MiB, 0)};
    app::reset_gpu(0);
    const auto fresh = Buffer::wrap(memory.data(), MiB, 0);
    stale.reset();
    assert_usable(fresh);
}

TEST(a_forked_child_gets_a_named_error) {
    std::optional<Handles> handles{std::in_place};
    in_child([&] {
        handles->assert_all_fail(GPUBUF_ERROR_FORKED, "fork");
        assert_error(GPUBUF_ERROR_FORKED, "fork", [] { Buffer(MiB, {.gpu = 0}); });
        assert_int_equal(Buffer{MiB}.size(), MiB);
        handles.reset();
    });
    assert_usable(handles->buffer);
}

TEST(a_child_of_an_application_that_started_cuda_gets_a_named_error) {
    app::use_gpu(0);
    in_child([] { assert_error(GPUBUF_ERROR_FORKED, "fork", [] { Buffer(MiB, {.gpu = 0}); }); });
}

TEST(a_child_forked_before_cuda_started_uses_the_gpu) {
    const Buffer buffer{MiB};
    in_child([&] { assert_usable(buffer); });
    assert_true(all_are(buffer.host<uint8_t>(), 42));
}

// The harness asserts that the process then exits with 0.
TEST(handles_may_be_destroyed_after_cuda_has_shut_down) {
    static std::optional<Handles> destroyed_last;
    destroyed_last.emplace();
    assert_usable(destroyed_last->buffer);
}

TEST(a_process_may_exit_with_a_fence_pending) {
    static const auto *leaked = new Handles{200'000'000};
    assert_non_null(leaked->slot.device());
}
