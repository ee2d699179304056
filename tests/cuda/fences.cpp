// SPDX-License-Identifier: MIT
// release_after(): a slot comes back when its stream gets there, and never sooner.
#include "checks.hpp"
#include "costs.hpp"

using namespace gpubuf;
using namespace test;
using namespace std::chrono_literals;

TEST(a_slow_kernel_never_sees_its_slot_reused) {
    constexpr size_t size = 16 * KiB;
    constexpr size_t frames = 120;
    const std::array streams{stream_on(0), stream_on(0), gpubuf_stream{}};
    const Buffer results{frames * size, {.gpu = 0}};
    Pool pool{size, 4, {.gpu = 0}};

    for (size_t frame = 0; frame < frames; ++frame) {
        Slot slot = pool.acquire();
        std::fill_n(slot.host<uint8_t>().data(), size, frame);
        auto *stream = streams[frame % streams.size()];
        app::launch(stream, {.to = results.device<uint8_t>() + frame * size,
                             .from = slot.device(),
                             .size = size,
                             .delay_ns = frame * 7919 % 5 * 1'000'000});
        slot.release_after(stream);
    }
    for (auto *stream : streams) {
        assert_int_equal(app::finish(stream), 0);
    }
    for (unsigned frame = 0; frame < frames; ++frame) {
        assert_true(all_are(results.host<uint8_t>().subspan(frame * size, size), frame));
    }
}

TEST(each_slot_waits_for_its_own_point_in_its_own_stream) {
    const Gate first;
    const Gate second;
    auto *gated = stream_on(0);
    auto *idle = stream_on(0);
    Pool pool{KiB, 3, {.gpu = 0}};
    std::array slots{pool.acquire(), pool.acquire(), pool.acquire()};
    app::launch(gated, {.gate = first.device()});
    slots[0].release_after(gated);
    app::launch(gated, {.gate = second.device()});
    slots[1].release_after(gated);
    slots[2].release_after(idle);

    slots[2] = pool.acquire();
    assert_int_equal(slots[2].index(), 2);
    assert_false(pool.try_acquire(30ms).has_value());
    first.open();
    slots[0] = pool.acquire();
    assert_int_equal(slots[0].index(), 0);
    assert_false(pool.try_acquire(30ms).has_value());
    second.open();
    assert_int_equal(pool.acquire().index(), 1);
}

TEST(slots_come_back_after_a_kernel_traps) {
    auto *stream = stream_on(0);
    const Gate gate;
    Pool pool{KiB, 3, {.gpu = 0}};
    std::array slots{pool.acquire(), pool.acquire(), pool.acquire()};
    app::launch(stream, {.gate = gate.device(), .trap = 1});
    slots[0].release_after(stream);
    slots[1].release_after(stream);
    gate.open();
    assert_int_not_equal(app::finish(stream), 0);
    assert_error(GPUBUF_ERROR_GPU, "CUDA_ERROR", [&] { slots[2].release_after(stream); });

    for (Slot &slot : slots) {
        slot = pool.try_acquire(10s).value();
    }
}

TEST(a_waiter_is_woken_although_the_releaser_makes_no_further_call) {
    auto *stream = stream_on(0);
    Pool pool{KiB, 1, {.gpu = 0}};
    Slot slot = pool.acquire();
    std::thread waiter{[&pool] { assert_int_equal(pool.acquire().host<uint8_t>()[0], 5); }};
    std::this_thread::sleep_for(50ms);
    void *data = slot.device();
    app::launch(stream, {.to = data, .from = data, .size = 1, .delay_ns = 20'000'000, .addend = 5});
    slot.release_after(stream);
    waiter.join();
}

TEST(a_fence_outlives_its_stream_and_holds_up_teardown) {
    auto *stream = stream_on(0);
    const Buffer result{KiB, {.gpu = 0}};
    {
        Pool pool{KiB, 1}; // never registered, so only the fence can make this wait
        app::launch(stream, {.to = result.device(),
                             .from = result.device(),
                             .size = KiB,
                             .delay_ns = 100'000'000,
                             .addend = 9});
        pool.acquire().release_after(stream);
        app::destroy_stream(stream);
    }
    assert_true(all_are(result.host<uint8_t>(), 9));
}

TEST(a_thread_with_no_context_can_release_after_any_stream) {
    auto *stream = stream_on(0);
    Pool pool{KiB, 1, {.gpu = 0}};
    std::thread{[&] {
        pool.acquire().release_after(stream);
        pool.acquire().release_after(nullptr);
        assert_true(pool.try_acquire(10s).has_value());
        assert_null(current_context());
    }}.join();
}

TEST(a_fence_is_recorded_in_the_context_of_its_stream) {
    require_two_gpus();
    const Gate gate;
    Pool pool{KiB, 1, {.gpu = 0}};
    auto *other = stream_on(1);
    app::launch(other, {.gate = gate.device(1)});
    app::use_gpu(0);
    pool.acquire().release_after(other);
    assert_false(pool.try_acquire(30ms).has_value());
    gate.open();
    assert_true(pool.try_acquire(10s).has_value());
}

TEST(graph_capture_is_refused_but_never_spoiled) {
    auto *busy = stream_on(0);
    auto *captured = stream_on(0);
    const Gate gate;
    Pool pool{KiB, 2, {.gpu = 0}};
    Slot slot = pool.acquire();
    app::launch(busy, {.gate = gate.device()});
    pool.acquire().release_after(busy);

    app::begin_capture(captured);
    app::launch(captured, {});
    assert_error(GPUBUF_ERROR_INVALID, "graph", [&] { slot.release_after(captured); });
    assert_false(
        pool.try_acquire(30ms).has_value()); // both this thread and the library's poll meanwhile
    assert_true(app::end_capture(captured));

    slot.release_after(captured); // it was still ours
    gate.open();
}

TEST(the_completion_thread_sleeps_when_no_fence_is_pending) {
    auto *stream = stream_on(0);
    Pool pool{KiB, 1, {.gpu = 0}};
    pool.acquire().release_after(stream);
    const Slot slot = pool.acquire();
    std::this_thread::sleep_for(100ms);

    const long before = sleeps();
    std::this_thread::sleep_for(500ms);
    assert_in_range(sleeps() - before, 0, 50); // polling would be 500; the driver has timers
}
