// SPDX-License-Identifier: MIT
// A reader whose GPU work is too slow for a live ring.
#include "checks.hpp"
#include "frames.hpp"

using namespace gpubuf;
using namespace test;
using namespace std::chrono_literals;

TEST(a_reader_with_too_many_fenced_frames_falls_behind_alone) {
    const Gate gate;
    Ring ring{raw_format(small_frame), 8, {.gpu = 0}, {.live = true}};
    Reader healthy = ring.reader();
    Reader slow = ring.reader({.gpu = 0});
    const Buffer results{8 * small_frame, {.gpu = 0}};
    const int fd = slow.fd();
    auto *stream = stream_on(0);
    for (uint64_t sequence = 0; sequence < 100; ++sequence) {
        RingSlot slot = ring.try_acquire().value();
        fill(slot.host(), sequence);
        slot.publish();
        assert_int_equal(expect(healthy, sequence).dropped(), 0);
        if (auto frame = slow.try_next()) {
            app::launch(stream, {.to = results.device<uint8_t>() + sequence * small_frame,
                                 .from = frame->on(stream).data(),
                                 .size = small_frame,
                                 .gate = gate.device()});
        }
    }
    assert_false(slow.try_next(10ms).has_value() || is_readable(fd));
    assert_int_equal(slow.stats().delivered, 3);

    // With no further publish, the fences alone wake it, however it waits.
    std::jthread opener{[&gate] {
        std::this_thread::sleep_for(30ms);
        gate.open();
    }};
    assert_int_equal(expect(slow, 95).dropped(), 92);
    assert_true(is_readable(fd));
    assert_int_equal(app::finish(stream), 0);
    for (uint64_t sequence = 0; sequence < 3; ++sequence) {
        assert_true(
            is_filled(results.host().subspan(sequence * small_frame, small_frame), sequence));
    }
}

TEST(a_reader_that_waits_for_its_fences_is_polled_awake_and_gets_the_last_frames) {
    for (const bool ends : {false, true}) {
        const Gate gate;
        Ring ring{raw_format(small_frame), 4, {.gpu = 0}, {.live = true}};
        Reader reader = ring.reader({.gpu = 0});
        auto *stream = stream_on(0);
        app::launch(stream, {.gate = gate.device()});
        publish(ring, 3);
        while (auto frame = reader.try_next()) {
            (void)frame->on(stream);
        }
        assert_false(is_readable(reader.fd()));
        ends ? ring.end() : gate.open();
        assert_true(is_readable(reader.fd(), 30'000));
        expect(reader, 2);
        gate.open();
    }
}
