// SPDX-License-Identifier: MIT
// Waiting for a writer or for readers, and going on with the next writer.
#include <future>

#include "frames.hpp"

using namespace gpubuf;
using namespace test;
using namespace std::chrono_literals;

namespace {

// Publishes to its first reader, and then waits to be killed.
Child start_writer(const std::string &path, const Format &format, size_t frames) {
    return Child{[&] {
        Ring ring{format, 4};
        ring.share(path);
        ring.wait_for_readers(1);
        publish(ring, frames);
        pause();
    }};
}

void await_pending(const Reader &reader, uint64_t count) {
    assert_true(eventually([&] { return reader.stats().pending == count; }));
}

} // namespace

TEST(a_reader_waits_for_its_writer_and_the_writer_for_its_readers) {
    const SocketPath path;
    assert_error(GPUBUF_ERROR_TIMEOUT, "no writer started", [&] { Reader(path, {.wait = 20ms}); });
    auto joining = std::async([&] { return Reader{path, {.wait = 60s}}; });
    assert_true(joining.wait_for(30ms) == std::future_status::timeout);

    Ring ring = make_ring();
    assert_false(ring.wait_for_readers(1, 1ms));
    ring.share(path);
    ring.wait_for_readers(1);
    publish(ring);
    Reader reader = joining.get();
    expect(reader, 0);

    assert_error(GPUBUF_ERROR_INVALID, "at most 32", [&] { ring.wait_for_readers(33); });
    const std::jthread ender{[&] { ring.end(); }};
    assert_error(GPUBUF_END, "ended", [&] { ring.wait_for_readers(2); });
}

TEST(a_reader_goes_on_with_a_new_writer_and_its_old_frames_stay_valid) {
    const SocketPath path;
    const Format grey = make_format(fourcc("GREY"), 64, 8);
    const Child first = start_writer(path, raw_format(small_frame), 2);
    Reader reader{path, {.wait = 60s, .reconnect = true}};
    const int fd = reader.fd();
    Frame old = expect(reader, 0);
    await_pending(reader, 1);
    first.kill();
    assert_int_equal(expect(reader, 1).epoch(), 0);
    assert_false(reader.try_next(20ms).has_value() || reader.ended() || is_readable(fd));

    const Child second = start_writer(path, grey, 1);
    assert_true(is_readable(fd, 30'000));
    const Frame fresh = expect(reader, 0); // the same slot and sequence number as the old one
    assert_true(fresh.epoch() == 1 && fresh.format().width == 64 && reader.format().width == 64);
    assert_true(old.format().frame_size == small_frame && is_whole(old));
    assert_int_equal(reader.fd(), fd);
    assert_int_equal(reader.stats().held, 2);

    old.release();
    assert_int_equal(query_ring(path).readers[0].held, 1);
    const ReaderStats stats = reader.stats();
    assert_true(stats.published == 3 && stats.delivered == 3 && stats.held == 1);
    second.kill();
}

TEST(a_call_that_times_out_leaves_a_held_frame_of_the_old_ring_alone) {
    const SocketPath path;
    const Child first = start_writer(path, raw_format(small_frame), 1);
    const Reader reader{path, {.wait = 60s, .reconnect = true}};
    gpubuf_frame frame{};
    frame.struct_size = sizeof frame;
    assert_int_equal(gpubuf_reader_next(reader.handle(), GPUBUF_FOREVER, &frame), GPUBUF_OK);
    first.kill();

    const Child second = start_writer(path, make_format(fourcc("GREY"), 64, 8), 0);
    assert_true(eventually([&] {
        assert_int_equal(gpubuf_reader_next(reader.handle(), 0, &frame), GPUBUF_ERROR_TIMEOUT);
        return reader.format().width == 64;
    }));
    assert_true(frame.epoch == 0 && frame.format->frame_size == small_frame);
    assert_int_equal(gpubuf_reader_release(reader.handle(), &frame), GPUBUF_OK);
    second.kill();
}

TEST(a_clean_end_ends_a_reconnecting_reader_unless_it_asks_to_go_on) {
    const SocketPath path;
    std::optional ring{make_ring()};
    ring->share(path);
    Reader once{path, {.reconnect = true}};
    Reader always{path, {.reconnect_after_end = true}};

    const auto restart = [&] {
        ring.reset();
        ring.emplace(make_ring()).share(path);
    };
    ring->end({GPUBUF_ERROR_SYSTEM, "unplugged"});
    restart();
    ring->wait_for_readers(2);
    publish(*ring);
    expect(once, 0);
    expect(always, 0);

    ring->end();
    restart();
    assert_false(once.next().has_value());
    ring->wait_for_readers(1);
    publish(*ring);
    assert_int_equal(expect(always, 0).epoch(), 2);
    assert_int_equal(ring->stats().readers, 1);
}

TEST(reconnecting_many_times_leaks_nothing) {
    const SocketPath path;
    std::optional<Reader> reader;
    const auto one_writer = [&] {
        Ring ring = make_ring();
        ring.share(path);
        if (!reader) {
            reader.emplace(path, ReaderOptions{.reconnect_after_end = true});
        }
        ring.wait_for_readers(1);
        publish(ring);
        expect(*reader, 0);
    };
    const auto settles_to = [&](size_t fds, size_t threads) {
        assert_false(reader->try_next().has_value());
        return eventually([&] {
            return entries_in("/proc/self/fd") <= fds && entries_in("/proc/self/task") <= threads &&
                   read_file("/proc/self/maps").find("gpubuf:") == std::string::npos;
        });
    };
    const size_t fds = entries_in("/proc/self/fd");
    const size_t threads = entries_in("/proc/self/task");
    for (int i = 0; i < 50; ++i) {
        one_writer();
    }
    assert_true(
        settles_to(fds + 3, threads + 1)); // its thread, with two flags and a try to connect
}

TEST(a_reader_with_no_writer_can_be_stopped) {
    const SocketPath path;
    const Child writer = start_writer(path, raw_format(small_frame), 0);
    Reader reader{path, {.wait = 60s, .reconnect = true}};
    writer.kill();
    auto waiting = std::async([&] { return reader.next().has_value(); });
    assert_true(waiting.wait_for(30ms) == std::future_status::timeout);
    reader.stop();
    assert_false(waiting.get());
    assert_true(is_readable(reader.fd()));
}

TEST(a_new_ring_that_cannot_be_joined_is_reported_and_tried_again) {
    const SocketPath path;
    const Child writer = start_writer(path, raw_format(small_frame), 0);
    Reader reader{path, {.wait = 60s, .reconnect = true}};
    writer.kill();

    Ring ring = make_ring();
    std::vector<Reader> crowd;
    while (crowd.size() < GPUBUF_MAX_READERS) {
        crowd.push_back(ring.reader());
    }
    ring.share(path);
    assert_error(GPUBUF_ERROR_LIMIT, "32 readers", [&] { (void)reader.next(); });
    crowd.clear();
    ring.wait_for_readers(1);
    publish(ring);
    expect(reader, 0);

    assert_error(GPUBUF_ERROR_INVALID, "reconnect",
                 [&] { (void)ring.reader({.reconnect = true}); });
}
