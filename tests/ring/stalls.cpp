// SPDX-License-Identifier: MIT
// The stall timeout.
#include "frames.hpp"

using namespace gpubuf;
using namespace test;
using namespace std::chrono_literals;

namespace {

void pass_frames(Ring &ring, Reader &healthy, size_t count) {
    while (count-- != 0) {
        publish(ring);
        assert_int_equal(expect(healthy, ring.stats().published - 1).dropped(), 0);
    }
}

void assert_skipped_alone(const ReaderOptions &options) {
    const SocketPath path;
    Ring ring = make_skipping_ring(4, 10ms);
    ring.share(path);
    Reader stuck{path, options};
    Reader healthy = ring.reader();
    pass_frames(ring, healthy, 1);
    Frame held = expect(stuck, 0);

    pass_frames(ring, healthy, 100);
    assert_true(is_whole(held));
    const ReaderStats stats = stuck.stats();
    assert_true(stats.published == 101 && stats.delivered == 1 && stats.pending <= 3);
    assert_int_equal(stats.dropped + stats.pending, 100);

    // The late release frees its own slot, and no other reader's.
    publish(ring);
    const Frame others = expect(healthy, 101);
    held.release();
    uint64_t next = 1;
    while (const auto frame = stuck.try_next()) {
        assert_true(is_whole(*frame));
        assert_int_equal(frame->sequence(), next + frame->dropped());
        next = frame->sequence() + 1;
    }
    assert_int_equal(next, 102);
    for (; next < 120; ++next) {
        pass_frames(ring, healthy, 1);
        assert_int_equal(expect(stuck, next).dropped(), 0);
    }
    assert_true(is_whole(others));
}

} // namespace

TEST(a_stuck_reader_alone_loses_frames_and_keeps_those_it_holds) {
    assert_skipped_alone({});
    assert_skipped_alone({.mode = ReadMode::latest});
    assert_skipped_alone({.early = true});
}

TEST(a_reader_is_not_skipped_before_the_timeout_or_without_one) {
    for (const auto timeout :
         {0ns, std::chrono::nanoseconds{1h}, std::chrono::nanoseconds::max()}) {
        Ring ring = make_skipping_ring(2, timeout);
        Reader reader = ring.reader();
        publish(ring, 2);
        assert_false(ring.try_acquire(30ms).has_value());
        expect(reader, 0);
    }
}

TEST(a_stuck_reader_costs_one_timeout_and_another_after_it_wakes) {
    Ring ring = make_skipping_ring(2, 200ms);
    Reader reader = ring.reader();
    publish(ring, 3);
    for (int i = 0; i < 9; ++i) {
        ring.try_acquire().value().publish();
    }
    assert_int_equal(reader.next()->dropped(), 10);
    publish(ring);
    assert_false(ring.try_acquire().has_value());
    assert_true(ring.try_acquire(30s).has_value());
}

TEST(a_writer_that_never_blocks_skips_too) {
    Ring ring = make_skipping_ring(2, 10ms);
    const Reader reader = ring.reader();
    publish(ring, 2);
    assert_true(eventually([&] { return ring.try_acquire().has_value(); }));
    assert_int_equal(reader.stats().dropped, 2);
}

TEST(a_timeout_never_takes_back_held_frames) {
    Ring ring = make_skipping_ring(2, 1ms);
    Reader reader = ring.reader();
    publish(ring, 2);
    const std::array held{expect(reader, 0), expect(reader, 1)};
    assert_false(ring.try_acquire(50ms).has_value());
    assert_true(is_whole(held[0]) && is_whole(held[1]));
}

TEST(no_reader_is_skipped_for_slots_that_the_writer_has_itself) {
    Ring ring = make_skipping_ring(3, 1ms);
    Reader ordinary = ring.reader();
    Reader follower = ring.reader({.early = true});
    std::array slots{ring.acquire(), ring.acquire(), ring.acquire()};
    slots[0].begin();
    const Frame arriving = follower.next().value();
    slots[1].begin();
    gpubuf_publish_options keep = GPUBUF_PUBLISH_OPTIONS_INIT;
    keep.flags = GPUBUF_PUBLISH_KEEP;
    assert_int_equal(gpubuf_ring_publish(ring.handle(), slots[2].index(), &keep), GPUBUF_OK);
    assert_false(ring.try_acquire(30ms).has_value());
    assert_true(ordinary.stats().dropped == 0 && follower.stats().dropped == 0);

    // The early reader is waiting for the writer, so it is not late for a published frame either.
    ordinary.stop();
    slots[1].publish();
    assert_false(ring.try_acquire(30ms).has_value());
    assert_int_equal(follower.stats().dropped, 0);
}

TEST(a_latest_readers_offer_is_withdrawn_if_it_has_the_last_slot) {
    Ring ring = make_skipping_ring(2, 5ms);
    Reader reader = ring.reader({.mode = ReadMode::latest});
    publish(ring);
    const Frame held = expect(reader, 0);
    publish(ring, 5);
    assert_int_equal(expect(reader, 5).dropped(), 4);
    assert_true(is_whole(held));
}

TEST(a_skipped_reader_that_polls_or_stops_is_still_served) {
    Ring ring = make_skipping_ring(2, 5ms);
    Reader reader = ring.reader();
    const int fd = reader.fd();
    publish(ring, 2);
    (void)ring.acquire();
    assert_false(reader.try_next().has_value());
    assert_false(is_readable(fd));
    publish(ring, 3);
    assert_true(is_readable(fd));
    assert_int_equal(expect(reader, 4).dropped(), 4);

    publish(ring, 5);
    reader.stop();
    assert_int_equal(ring.stats().slots_in_use, 0);
    assert_int_equal(reader.stats().dropped, 9);
}

TEST(a_stall_timeout_that_cannot_work_is_refused) {
    assert_error(GPUBUF_ERROR_INVALID, "negative", [] { make_skipping_ring(2, -1s); });
    assert_error(GPUBUF_ERROR_INVALID, "in order",
                 [] { Ring(raw_format(1), 2, {}, {.in_order = true, .stall_timeout = 1s}); });
}
