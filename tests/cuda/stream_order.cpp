// SPDX-License-Identifier: MIT
// Publishing in stream order.
#include "stage.hpp"

using namespace gpubuf;
using namespace test;
using namespace std::chrono_literals;

TEST(no_reader_gets_a_frame_before_its_stream_has_written_it) {
    const Stage writing, reading;
    for (const MemoryOptions &memory : {MemoryOptions{}, device_memory}) {
        const Gate gate;
        Ring ring = make_ring(4, memory);
        std::array readers{ring.reader(), ring.reader({.mode = ReadMode::latest}),
                           ring.reader({.spin = 1s})};
        const int fd = readers[0].fd();
        writing.publish(ring, 7, {.gate = gate.device()});

        assert_false(is_readable(fd, 20));
        for (Reader &reader : readers) {
            assert_false(reader.try_next().has_value());
        }
        assert_int_equal(ring.stats().slots_in_use, 1);
        gate.open();
        assert_true(is_readable(fd, 30'000));
        for (Reader &reader : readers) {
            reading.expect(reader, 7);
        }
    }
}

TEST(frames_arrive_in_the_order_of_their_publish_calls) {
    const Stage slow, fast;
    const Gate gate;
    Ring ring = make_ring(4, {.gpu = 0});
    Reader reader = ring.reader();
    RingSlot third = ring.acquire();
    fast.publish(ring, 9);
    fast.expect(reader, 9);

    slow.publish(ring, 1, {.gate = gate.device()});
    fast.publish(ring, 2);
    std::ranges::fill(third.host<uint8_t>(), 3);
    third.publish({.lost_at_source = 5});
    assert_false(reader.try_next(20ms).has_value());

    Reader late = ring.reader();
    gate.open();
    for (const uint32_t value : {1, 2, 3}) {
        fast.expect(reader, value);
        assert_int_equal(late.next()->lost_at_source(), value == 3 ? 5 : 0);
    }
}

TEST(a_frame_waits_for_every_stream_that_its_slot_is_tied_to) {
    const Stage first, second;
    const Gate gate;
    Ring ring = make_ring(2, device_memory);
    Reader reader = ring.reader();
    RingSlot slot = ring.acquire();
    (void)slot.on(first.stream);
    second.write(slot, 4, {.gate = gate.device()});
    (void)slot.on(app::make_stream());
    (void)slot.on(app::make_stream());
    assert_error(GPUBUF_ERROR_LIMIT, "4 streams", [&] { (void)slot.on(app::make_stream()); });
    slot.publish();
    assert_error(GPUBUF_ERROR_INVALID, "no longer held", [&] { (void)slot.on(first.stream); });

    assert_false(reader.try_next(20ms).has_value());
    gate.open();
    first.expect(reader, 4);
}

TEST(a_slot_that_is_dropped_waits_for_its_stream) {
    const Stage stage;
    const Gate gate;
    Ring ring = make_ring(2, device_memory);
    const RingSlot other = ring.acquire();
    {
        RingSlot slot = ring.acquire();
        stage.write(slot, 1, {.gate = gate.device()});
    }
    assert_false(ring.try_acquire(20ms).has_value());
    gate.open();
    assert_true(ring.try_acquire(30s).has_value());
    assert_int_equal(ring.stats().published, 0);
}

TEST(a_kept_slot_is_delivered_at_once_and_reused_after_its_later_work) {
    const Stage stage, reading;
    const Gate gate;
    Ring ring = make_ring(2, device_memory);
    Reader reader = ring.reader();
    const RingSlot other = ring.acquire();
    {
        RingSlot slot = ring.acquire();
        stage.write(slot, 6);
        detail::publish(ring.handle(), slot.index(), {}, GPUBUF_PUBLISH_KEEP);
        assert_error(GPUBUF_ERROR_INVALID, "published already", [&] { slot.publish(); });
        reading.expect(reader, 6);
        assert_false(ring.try_acquire(20ms).has_value());
        app::launch(stage.stream, {.gate = gate.device()});
    }
    assert_false(ring.try_acquire(20ms).has_value());
    gate.open();
    assert_true(ring.try_acquire(30s).has_value());
}

TEST(ending_or_destroying_a_ring_delivers_its_queued_frames_first) {
    const Stage writing, reading;
    const SocketPath path;
    std::optional<Ring> ring = make_ring(4, {.gpu = 0});
    ring->share(path);
    std::array readers{ring->reader(), Reader{path, {.gpu = 0}}};
    const Gate gate;
    writing.publish(*ring, 1, {.gate = gate.device()});
    writing.publish(*ring, 2, {.delay_ns = 100'000'000});
    ring->end();
    assert_error(GPUBUF_END, "ended", [&] { (void)ring->acquire(); });
    assert_false(readers[0].try_next().has_value() || readers[0].ended());
    gate.open();
    ring.reset();

    for (Reader &reader : readers) {
        reading.expect(reader, 1);
        reading.expect(reader, 2);
        assert_false(reader.next().has_value());
    }
}

TEST(a_kernel_that_traps_yields_no_frame_and_readers_are_told_why) {
    const SocketPath path;
    const SharedCount step;
    const Child writer{[&] {
        const Stage stage;
        const Gate gate;
        Ring ring = make_ring(4, device_memory);
        ring.share(path);
        *step = 1;
        wait_for_readers(ring, 1);
        stage.publish(ring, 1);
        step.wait_for(2);
        stage.publish(ring, 2, {.gate = gate.device(), .trap = 1});
        ring.acquire().publish();
        ring.end();
        gate.open();
        step.wait_for(3);
        assert_error(GPUBUF_ERROR_GPU, "(719)", [&] { (void)ring.acquire(); });
        assert_int_equal(ring.stats().published, 1);
    }};
    step.wait_for(1);
    Reader reader{path};
    Stage{}.expect(reader, 1);
    *step = 2;
    assert_error(GPUBUF_ERROR_GPU, "the writer's GPU work for a frame failed with CUDA_ERROR",
                 [&] { (void)reader.next(); });
    *step = 3;
    writer.assert_succeeds();
}

TEST(a_stream_that_faulted_before_the_publish_yields_no_frame) {
    const Stage stage;
    Ring ring = make_ring();
    Reader reader = ring.reader();
    RingSlot slot = ring.acquire();
    stage.write(slot, 1, {.trap = 1});
    assert_int_equal(app::finish(stage.stream), cuda::launch_failed);
    slot.publish();
    assert_error(GPUBUF_ERROR_GPU, "(719)", [&] { (void)reader.next(); });
}

TEST(a_capturing_stream_is_refused_and_the_slot_can_be_published_later) {
    const Stage stage;
    Ring ring = make_ring(2, device_memory);
    Reader reader = ring.reader();
    RingSlot slot = ring.acquire();
    std::optional dropped = ring.try_acquire();
    stage.write(slot, 3);
    stage.write(*dropped, 4);

    app::begin_capture(stage.stream);
    assert_error(GPUBUF_ERROR_INVALID, "captured", [&] { (void)slot.on(stage.stream); });
    assert_error(GPUBUF_ERROR_INVALID, "captured", [&] { slot.publish(); });
    dropped.reset();
    (void)Buffer{1, device_memory};
    assert_true(app::end_capture(stage.stream));

    slot.publish();
    stage.expect(reader, 3);
    assert_true(ring.try_acquire().has_value());
}

TEST(threads_publish_to_one_ring_on_their_own_streams) {
    constexpr uint32_t each = 300;
    const Stage reading;
    const std::array<Stage, 2> stages;
    Ring ring{raw_format(small_frame), 4, device_memory, {.meta_size = 4}};
    Reader reader = ring.reader();
    const auto write = [&](const Stage &stage) {
        app::use_gpu(0);
        for (uint32_t value = 0; value < each; ++value) {
            RingSlot slot = ring.acquire();
            stage.write(slot, value);
            slot.publish({.meta = std::as_bytes(std::span{&value, 1})});
        }
    };
    const std::jthread one{write, std::cref(stages[0])}, two{write, std::cref(stages[1])};
    for (uint32_t count = 0; count < 2 * each; ++count) {
        Frame frame = reader.next().value();
        assert_true(reading.finds(frame.on(reading.stream).data(), uint32_t(frame.meta()[0])));
    }
}
