// SPDX-License-Identifier: MIT
// A ring's contract, with its readers in the writer's process.
#include <vector>

#include "frames.hpp"

using namespace gpubuf;
using namespace test;
using namespace std::chrono_literals;

namespace {

void assert_counts(const Reader &reader, uint64_t delivered, uint64_t dropped, uint64_t pending) {
    const ReaderStats stats = reader.stats();
    assert_int_equal(stats.published, delivered + dropped + pending);
    assert_int_equal(stats.delivered, delivered);
    assert_int_equal(stats.dropped, dropped);
    assert_int_equal(stats.pending, pending);
}

} // namespace

TEST(a_frame_carries_what_the_writer_said) {
    Format format = make_format(fourcc("NV12"), 64, 48, 128);
    std::string{"left"}.copy(format.metadata, 4);
    Ring ring{format, 2};
    publish(ring, 3, {.lost_at_source = 50}); // before the reader's time
    Reader reader = ring.reader({.keep_damaged = true});
    ring.acquire().publish({.timestamp_ns = -7,
                            .bytes_used = 100,
                            .damaged = true,
                            .lost_at_source = 2,
                            .lost_to_stall = 5});
    publish(ring);

    const Frame frame = reader.next().value();
    assert_int_equal(frame.sequence(), 3);
    assert_true(frame.timestamp_ns() == -7 && frame.damaged());
    assert_int_equal(frame.bytes().size(), 100);
    assert_true(frame.lost_at_source() == 2 && frame.lost_to_stall() == 5 && frame.dropped() == 0);
    assert_string_equal(frame.format().metadata, "left");
    const auto chroma = frame.host().plane(1);
    assert_ptr_equal(chroma.data,
                     ring.slots()[frame.slot_index()].host<uint8_t>().data() + 128 * 48);
    assert_true(chroma.width == 32 && chroma.height == 24 && chroma.pitch == 128);
    assert_error(GPUBUF_ERROR_INVALID, "no plane 2", [&] { (void)frame.host().plane(2); });

    const Frame plain = expect(reader, 4);
    assert_true(!plain.damaged() && plain.lost_at_source() == 0 && plain.lost_to_stall() == 0);
    assert_true(reader.stats().lost_at_source == 2 && ring.stats().lost_at_source == 152);
    assert_int_equal(reader.stats().held, 2);
}

TEST(a_stopped_reader_keeps_only_the_frames_that_it_holds) {
    for (const ReadMode mode : {ReadMode::every, ReadMode::latest}) {
        Ring ring = make_ring(3);
        std::optional reader = ring.reader({.mode = mode});
        publish(ring);
        std::optional held = expect(*reader, 0);
        publish(ring, 2);
        reader->stop();
        assert_true(ring.stats().slots_in_use == 1 && ring.stats().readers == 0);
        publish(ring, 20);
        assert_true(is_whole(*held) && is_readable(reader->fd()));
        assert_true(!reader->next() && reader->ended());
        assert_counts(*reader, 1, 22, 0);
        held.reset();
        assert_int_equal(ring.stats().slots_in_use, 0);

        reader.reset();
        reader = ring.reader({.mode = mode}); // with the same ID
        publish(ring);
        assert_int_equal(ring.stats().slots_in_use, 1);
    }
}

TEST(threads_that_wait_hear_of_a_stop) {
    Ring ring = make_ring(2);
    Reader stalled = ring.reader();
    publish(ring, 2);
    Reader idle = ring.reader({.mode = ReadMode::latest});
    std::thread reading{[&] { (void)idle.next(); }};
    std::thread writing{[&] { publish(ring, 5); }};
    std::this_thread::sleep_for(20ms);
    idle.stop();
    reading.join();
    stalled.stop();
    writing.join();
    assert_true(idle.ended() && ring.stats().published == 7);
}

TEST(an_every_frame_reader_holds_the_writer_back) {
    Ring ring = make_ring(3);
    Reader reader = ring.reader();
    publish(ring, 3);
    assert_false(ring.try_acquire(5ms).has_value());
    assert_counts(reader, 0, 0, 3);

    const Frame held = expect(reader, 0);
    for (uint64_t sequence = 1; sequence < 20; ++sequence) {
        assert_false(ring.try_acquire().has_value());
        expect(reader, sequence);
        publish(ring);
    }
    assert_true(is_whole(held));
    assert_counts(reader, 20, 0, 2);
}

TEST(a_latest_frame_reader_drops_and_holds_nobody_back) {
    Ring ring = make_ring(3);
    Reader reader = ring.reader({.mode = ReadMode::latest});
    publish(ring, 10);
    assert_counts(reader, 0, 9, 1);
    const Frame held = expect(reader, 9);
    assert_int_equal(held.dropped(), 9);
    assert_false(reader.try_next().has_value());

    publish(ring, 100);
    const RingSlot spare = ring.acquire(); // never the one on offer
    assert_false(ring.try_acquire().has_value());
    assert_int_equal(expect(reader, 109).dropped(), 99);
    assert_true(is_whole(held));
    assert_counts(reader, 2, 108, 0);
}

TEST(slots_in_flight_are_published_in_any_order) {
    Ring ring = make_ring(3);
    Reader reader = ring.reader();
    std::array slots{ring.acquire(), ring.acquire(), ring.acquire()};
    slots[2].publish();
    slots[0].publish();
    assert_int_equal(reader.next()->slot_index(), slots[2].index());
    assert_int_equal(reader.next()->slot_index(), slots[0].index());
    assert_false(reader.try_next().has_value());
}

TEST(a_timeout_the_end_and_an_error_are_told_apart) {
    for (const auto mode : {ReadMode::every, ReadMode::latest}) {
        std::optional<Ring> ring = make_ring();
        Reader reader = ring->reader({.mode = mode, .spin = 1ms});
        assert_false(reader.try_next(5ms).has_value());
        assert_false(reader.ended());
        publish(*ring);
        ring->end();
        ring.reset();
        expect(reader, 0);
        assert_false(reader.next().has_value());
        assert_true(reader.ended());
    }

    Ring ring = make_ring();
    Reader reader = ring.reader();
    publish(ring);
    ring.end(Error{GPUBUF_ERROR_NO_DEVICE, "unplugged\x1b[2J"});
    ring.end();
    expect(reader, 0);
    assert_error(GPUBUF_ERROR_NO_DEVICE, "unplugged\\x1b[2J", [&] { (void)reader.next(); });
    assert_error(GPUBUF_ERROR_NO_DEVICE, "unplugged", [&] { (void)ring.reader().next(); });
    assert_error(GPUBUF_END, "ended", [&] { (void)ring.acquire(); });
}

TEST(a_reader_that_spins_for_ever_keeps_its_timeout) {
    allow_seconds(10);
    const Ring ring = make_ring();
    Reader reader = ring.reader({.spin = std::chrono::nanoseconds::max()});
    assert_false(reader.try_next(1ms).has_value());
}

TEST(ending_wakes_both_sides) {
    Ring ring = make_ring(2);
    Reader reader = ring.reader();
    const std::array held{ring.acquire(), ring.acquire()};
    const std::jthread reading{[&] { assert_false(reader.next().has_value()); }};
    const std::jthread writing{
        [&] { assert_error(GPUBUF_END, "", [&] { (void)ring.acquire(); }); }};
    std::this_thread::sleep_for(20ms);
    ring.end();
}

TEST(the_fd_is_readable_while_there_is_something_to_take) {
    const SocketPath path;
    Ring ring = make_ring();
    ring.share(path);
    std::array readers{ring.reader(), Reader{path}};
    publish(ring); // before anyone has asked for an fd
    for (uint64_t sequence = 0; sequence < 10; sequence += 2) {
        publish(ring, sequence == 0 ? 1 : 2);
        for (Reader &reader : readers) {
            assert_true(is_readable(reader.fd()));
            expect(reader, sequence);
            assert_true(is_readable(reader.fd()));
            expect(reader, sequence + 1);
            assert_false(is_readable(reader.fd()));
        }
    }
    ring.end();
    for (Reader &reader : readers) {
        assert_true(is_readable(reader.fd()));
        assert_false(reader.try_next().has_value());
        assert_true(reader.ended() && is_readable(reader.fd()));
    }
}

TEST(a_reader_that_leaves_gives_back_its_slots_and_its_id) {
    Ring ring = make_ring(2);
    std::vector<Reader> readers;
    while (readers.size() < GPUBUF_MAX_READERS) {
        readers.push_back(ring.reader());
    }
    assert_error(GPUBUF_ERROR_LIMIT, "32 readers", [&] { (void)ring.reader(); });
    publish(ring, 2);
    gpubuf_frame never_released{};
    never_released.struct_size = sizeof never_released;
    assert_int_equal(gpubuf_reader_next(readers[31].handle(), 0, &never_released), GPUBUF_OK);

    readers.clear();
    assert_int_equal(ring.stats().slots_in_use, 0);
    Reader fresh = ring.reader();
    publish(ring);
    expect(fresh, 2);
}

TEST(misuse_of_a_ring_is_refused_and_harmless) {
    assert_error(GPUBUF_ERROR_INVALID, "2 to 4096", [] { make_ring(1); });
    assert_error(GPUBUF_ERROR_INVALID, "frame_size", [] { Ring(raw_format(0), 2); });
    Format unknown = raw_format(1);
    unknown.video.range = 3;
    assert_error(GPUBUF_ERROR_INVALID, "range 3", [&] { Ring(unknown, 2); });
    Ring ring = make_ring();
    Reader reader = ring.reader();
    RingSlot slot = ring.acquire();
    assert_error(GPUBUF_ERROR_INVALID, "at most 256", [&] { slot.publish({.bytes_used = 257}); });
    slot.publish();
    for (const size_t index : {slot.index(), SIZE_MAX}) {
        assert_int_equal(gpubuf_ring_publish(ring.handle(), index, nullptr), GPUBUF_ERROR_INVALID);
        assert_int_equal(gpubuf_ring_release(ring.handle(), index), GPUBUF_ERROR_INVALID);
    }
    assert_int_equal(gpubuf_ring_end(ring.handle(), 1, ""), GPUBUF_ERROR_INVALID);

    gpubuf_frame frame{};
    assert_int_equal(gpubuf_reader_next(reader.handle(), 0, &frame), GPUBUF_ERROR_INVALID);
    frame.struct_size = sizeof frame;
    assert_int_equal(gpubuf_reader_next(reader.handle(), 0, &frame), GPUBUF_OK);
    assert_int_equal(gpubuf_reader_release(reader.handle(), &frame), GPUBUF_OK);
    assert_int_equal(gpubuf_reader_release(reader.handle(), &frame), GPUBUF_ERROR_INVALID);
}

TEST(formats_are_laid_out_as_v4l2_does) {
    const auto size = [](const char(&code)[5], uint32_t width, uint32_t height,
                         uint32_t pitch = 0) {
        return make_format(fourcc(code), width, height, pitch).frame_size;
    };
    assert_int_equal(size("GREY", 1920, 1080), 2'073'600);
    assert_int_equal(size("Y16 ", 1920, 1080), 4'147'200);
    assert_int_equal(size("YUYV", 1920, 1080, 4096), 4'423'680);
    assert_int_equal(size("RGB3", 3840, 2160), 24'883'200);
    assert_int_equal(size("NV12", 1920, 1080), 3'110'400);
    assert_int_equal(size("NV24", 4, 2), 24);
    assert_int_equal(size("YU12", 5, 3), 15 + 2 * 6);
    assert_int_equal(size("422P", 4, 2, 8), 16 + 2 * 8);
    assert_error(GPUBUF_ERROR_UNSUPPORTED, "\"MJPG\"", [&] { size("MJPG", 4, 4); });
    assert_error(GPUBUF_ERROR_INVALID, "pitch of 7", [&] { size("YUYV", 4, 4, 7); });
    assert_error(GPUBUF_ERROR_INVALID, "0x4", [&] { size("GREY", 0, 4); });

    Format outside = make_format(fourcc("NV12"), 4, 4);
    outside.planes[1].offset += 1;
    assert_error(GPUBUF_ERROR_INVALID, "plane 1", [&] { Ring(outside, 2); });
}

TEST(an_sdk_allocates_fills_and_frees_slots) {
    Ring ring = make_ring(2);
    Reader reader = ring.reader();
    assert_null(gpubuf_ring_allocate_slot(ring.handle(), page + 1));
    void *by_callback = gpubuf_ring_allocate_slot(ring.handle(), small_frame);
    RingResource resource{ring};
    {
        std::pmr::vector<std::byte> by_container(small_frame, &resource);
        assert_null(gpubuf_ring_allocate_slot(ring.handle(), 1));
        assert_ptr_equal(by_callback, ring.slots()[0].host().data());
        assert_ptr_equal(by_container.data(), ring.slots()[1].host().data());
        fill(by_container, 0);
        ring.publish(&by_container[17]);
    }
    assert_false(ring.try_acquire().has_value()); // freeing did not take it from the reader
    expect(reader, 0);

    // Until it is freed, a published slot is not allocated again, and a second free does nothing.
    fill({static_cast<std::byte *>(by_callback), small_frame}, 1);
    ring.publish(by_callback);
    expect(reader, 1);
    void *other = gpubuf_ring_allocate_slot(ring.handle(), 1);
    assert_ptr_not_equal(other, by_callback);
    assert_null(gpubuf_ring_allocate_slot(ring.handle(), 1));
    gpubuf_ring_free_slot(ring.handle(), other);
    gpubuf_ring_free_slot(ring.handle(), by_callback);
    const std::array both{ring.acquire(), ring.acquire()};
    gpubuf_ring_free_slot(ring.handle(), by_callback);
    assert_false(ring.try_acquire().has_value());
    assert_error(GPUBUF_ERROR_INVALID, "none of the ring's", [&] { ring.publish(&resource); });
}
