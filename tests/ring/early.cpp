// SPDX-License-Identifier: MIT
// Frames that early readers get while they are still arriving, and rings in order.
#include <future>
#include <random>

#include "handshake.hpp"

using namespace gpubuf;
using namespace test;
using namespace std::chrono_literals;

namespace {

constexpr ReaderOptions early{.early = true};

RingSlot begun(Ring &ring, uint64_t bytes = 0) {
    RingSlot slot = ring.try_acquire(30s).value();
    slot.begin();
    slot.advance(bytes);
    return slot;
}

uint32_t &word_of(const Ring &ring, const RingSlot &slot) {
    return *reinterpret_cast<uint32_t *>(ring.buffer().host().data() + slot.progress_offset());
}

void assert_incomplete(std::string_view why, const std::function<void()> &wait) {
    assert_error(GPUBUF_ERROR_INCOMPLETE, why, wait);
}

// A thread waits for a frame that has 100 bytes, until `cut` ends it.
void assert_released(Reader &reader, std::string_view why, const std::function<void()> &cut) {
    Frame frame = reader.try_next(30s).value();
    frame.wait(100);
    auto for_bytes = std::async(std::launch::async, [&frame] { frame.wait(101); });
    assert_true(for_bytes.wait_for(20ms) == std::future_status::timeout);
    std::jthread cutter{[&cut] {
        std::this_thread::sleep_for(20ms);
        cut();
    }};
    assert_incomplete(why, [&] { for_bytes.get(); });
    assert_incomplete(why, [&] { frame.wait(); });
    assert_true(frame.damaged());
    assert_int_equal(frame.arrived(), 100);
    frame.wait(100);
}

} // namespace

TEST(an_early_reader_follows_a_frame_that_the_others_get_whole) {
    Ring ring{raw_format(small_frame), 2, {}, {.meta_size = 8}};
    Reader follower = ring.reader({.early = true, .keep_damaged = true});
    Reader other = ring.reader({.keep_damaged = true});
    RingSlot slot = ring.acquire();
    assert_false(follower.try_next().has_value());
    slot.begin(77);

    Frame frame = follower.try_next().value();
    assert_int_equal(frame.timestamp_ns(), 77);
    assert_int_equal(frame.arrived(), 0);
    slot.advance(100);
    assert_int_equal(frame.arrived(), 100);
    assert_true(frame.try_wait(100, 0ns));
    assert_false(frame.try_wait(101, 1ms));
    slot.advance(200);
    assert_false(frame.try_wait(1ms));
    assert_false(other.try_next().has_value());

    slot.publish({.bytes_used = 220, .damaged = true, .meta = std::as_bytes(std::span{"abc"})});
    frame.wait(220);
    assert_incomplete("published short", [&] { frame.wait(221); });
    frame.wait();
    for (const Frame &each : {std::move(frame), other.try_next().value()}) {
        assert_int_equal(each.sequence(), 0);
        assert_int_equal(each.timestamp_ns(), 77);
        assert_int_equal(each.bytes_used(), 220);
        assert_int_equal(each.arrived(), 220);
        assert_int_equal(each.meta().size(), 4);
        assert_true(each.damaged());
    }
    assert_int_equal(ring.stats().slots_in_use, 0);
}

TEST(early_frames_come_in_the_order_of_begin_and_are_numbered_by_publish) {
    Ring ring = make_ring();
    Reader reader = ring.reader(early);
    RingSlot first = begun(ring);
    RingSlot second = begun(ring);
    Frame a = reader.try_next().value();
    Frame b = reader.try_next().value();
    assert_int_equal(a.slot_index(), first.index());
    assert_int_equal(b.sequence(), 1);
    second.publish({.lost_at_source = 2});
    first.publish({.lost_at_source = 3});
    a.wait();
    b.wait();
    b.wait();
    assert_int_equal(a.sequence(), 1);
    assert_int_equal(b.sequence(), 0);
    assert_int_equal(a.lost_at_source() + b.lost_at_source(), 5);
    a.release();
    b.release();

    publish(ring);
    assert_int_equal(expect(reader, 2).arrived(), small_frame);
}

TEST(an_abandoned_frame_takes_no_number_and_keeps_its_slot_while_held) {
    Ring ring = make_ring(2);
    Reader follower = ring.reader(early);
    Reader other = ring.reader();
    std::optional<RingSlot> slot = begun(ring, 100);
    assert_released(follower, "abandoned", [&] { slot.reset(); });
    assert_int_equal(ring.stats().lost_at_source, 1);
    publish(ring);
    assert_int_equal(expect(other, 0).lost_at_source(), 1);
    assert_int_equal(expect(follower, 0).lost_at_source(), 1);

    slot = begun(ring);
    slot->abandon();
    assert_error(GPUBUF_ERROR_INVALID, "abandoned", [&] { slot->publish(); });
    slot.reset();
    const RingSlot free = ring.acquire();
    assert_false(ring.try_acquire().has_value());
    assert_true(follower.try_next().has_value());
    assert_true(ring.try_acquire().has_value());
}

TEST(ending_a_ring_or_stopping_a_reader_releases_the_waits_for_bytes) {
    Ring ring = make_ring();
    Reader stopped = ring.reader(early);
    Reader reader = ring.reader(early);
    RingSlot slot = begun(ring, 100);
    assert_released(stopped, "stopped", [&] { stopped.stop(); });
    assert_released(reader, "abandoned", [&] { ring.end(); });
    assert_error(GPUBUF_END, "ended", [&] { slot.advance(101); });
    assert_false(reader.next().has_value());
}

TEST(waits_for_bytes_end_when_the_writer_is_killed) {
    const SocketPath path;
    const SharedCount shared;
    const Child writer{[&] {
        Ring ring{raw_format(page), 4}; // so that the words follow the slots
        ring.share(path);
        ++*shared;
        wait_for_readers(ring, 1);
        const RingSlot slot = begun(ring, 100);
        pause();
    }};
    shared.wait_for(1);
    Reader reader{path, early};
    assert_released(reader, "died", [&] { writer.kill(); });
    assert_error(GPUBUF_ERROR_NO_WRITER, "died", [&] { (void)reader.next(); });
}

TEST(a_stopped_early_reader_keeps_only_the_frames_that_it_holds) {
    Ring ring = make_ring(3);
    publish(ring, 5); // so that the two audiences number the frames differently
    Reader reader = ring.reader(early);
    publish(ring, 2);
    const Frame held = expect(reader, 5);
    reader.stop();
    publish(ring, 10);
    assert_int_equal(ring.stats().slots_in_use, 1);
    assert_true(is_whole(held));
}

TEST(an_early_latest_reader_gets_the_newest_frame_that_is_not_abandoned) {
    Ring ring = make_ring(3);
    Reader reader = ring.reader({.mode = ReadMode::latest, .early = true});
    publish(ring, 10);
    RingSlot slot = begun(ring, 7);
    const Frame frame = reader.try_next().value();
    assert_int_equal(frame.arrived(), 7);
    assert_int_equal(frame.dropped(), 10);
    slot.publish();
    begun(ring);
    assert_false(reader.try_next().has_value());
    assert_int_equal(ring.stats().slots_in_use, 1);
    assert_int_equal(reader.stats().pending, 0);
}

TEST(the_fd_of_an_early_reader_is_readable_at_the_begin_alone) {
    Ring ring = make_ring();
    Reader follower = ring.reader(early);
    Reader other = ring.reader();
    assert_false(is_readable(follower.fd()) || is_readable(other.fd()));
    RingSlot slot = begun(ring);
    assert_true(is_readable(follower.fd()) && !is_readable(other.fd()));
    assert_true(follower.try_next().has_value());
    slot.publish();
    assert_true(!is_readable(follower.fd()) && is_readable(other.fd()));
}

TEST(progress_out_of_order_is_refused) {
    Ring ring = make_ring();
    Reader reader = ring.reader(early);
    RingSlot slot = ring.acquire();
    assert_error(GPUBUF_ERROR_INVALID, "begin first", [&] { slot.advance(1); });
    slot.begin();
    assert_error(GPUBUF_ERROR_INVALID, "begun already", [&] { slot.begin(); });
    slot.advance(100);
    assert_error(GPUBUF_ERROR_INVALID, "go back", [&] { slot.advance(99); });
    assert_error(GPUBUF_ERROR_INVALID, "go back", [&] { slot.publish({.bytes_used = 99}); });
    assert_error(GPUBUF_ERROR_INVALID, "at most 256", [&] { slot.advance(257); });
    const Frame frame = reader.try_next().value();
    assert_error(GPUBUF_ERROR_INVALID, "at most 256", [&] { frame.wait(257); });
    assert_int_equal(frame.arrived(), 100);
}

TEST(a_slot_or_frame_that_was_given_up_says_so) {
    Ring ring{raw_format(1000), 2};
    Reader reader = ring.reader(early);
    RingSlot slot = begun(ring);
    slot.publish();
    Frame frame = reader.try_next().value();
    frame.release();
    const std::function<void()> uses[] = {
        [&] { slot.begin(); },   [&] { slot.advance(1); },
        [&] { slot.abandon(); }, [&] { (void)slot.progress_offset(); },
        [&] { slot.publish(); }, [&] { (void)frame.arrived(); },
        [&] { frame.wait(); },   [&] { frame.wait(1); },
        [&] { frame.release(); }};
    for (const auto &use : uses) {
        assert_error(GPUBUF_ERROR_INVALID, "is no longer held", use);
    }
}

TEST(the_progress_word_is_outside_the_frame_and_cannot_lead_past_it) {
    for (const size_t size : {size_t{1}, page - 129, page - 128, page - 127, page, 3 * page}) {
        Ring ring{raw_format(size), 2};
        Reader reader = ring.reader(early);
        for (int lap = 0; lap < 3; ++lap) {
            RingSlot slot = ring.acquire();
            assert_int_equal(word_of(ring, slot), 0);
            assert_int_equal(slot.progress_offset() % 128, 0);
            assert_int_equal(slot.offset(), slot.index() * ((size + page - 1) / page * page));
            assert_true(slot.progress_offset() + 128 <= ring.buffer().size());
            std::ranges::fill(slot.host<uint8_t>(), 0xff);
            assert_int_equal(word_of(ring, slot), 0);
            slot.begin();
            const Frame frame = reader.try_next().value();
            word_of(ring, slot) = htole32(1);
            assert_int_equal(frame.arrived(), 1);
            word_of(ring, slot) = UINT32_MAX;
            assert_int_equal(frame.arrived(), size);
            word_of(ring, slot) = 0;
            assert_int_equal(frame.arrived(), size);
            slot.publish();
        }
    }
}

TEST(progress_words_never_take_a_ring_past_its_cap_or_bytes_from_an_sdk) {
    setenv("GPUBUF_PROCESS_MAX_SIZE", std::to_string(4 * page).c_str(), 1);
    Ring packed{raw_format(page), 4, {.backend = Backend::pages}};
    unsetenv("GPUBUF_PROCESS_MAX_SIZE");
    assert_error(GPUBUF_ERROR_UNSUPPORTED, "no room", [&] { packed.acquire().begin(); });
    Reader reader = packed.reader(early);
    publish(packed);
    expect(reader, 0);

    Ring ring = make_ring(2);
    const RingSlot other = ring.acquire();
    auto *lent = static_cast<char *>(gpubuf_ring_allocate_slot(ring.handle(), page));
    std::fill_n(lent, page, 'x');
    ring.publish(lent);
    assert_error(GPUBUF_ERROR_INVALID, "SDK", [&] { ring.acquire().begin(); });
    assert_int_equal(std::count(lent, lent + page, 'x'), page);
}

TEST(an_early_reader_refuses_a_word_outside_the_buffer) {
    const SocketPath path;
    const Ring ring = make_ring();
    ring.share(path);
    for (const uint64_t offset :
         {uint64_t{2}, uint64_t{page}, uint64_t{4 * page}, UINT64_MAX - 63}) {
        Forgery forgery{path};
        forgery.offer.progress.first = offset;
        forgery.assert_refused();
    }
}

TEST(a_ring_in_order_waits_for_the_next_slot) {
    Ring ring{raw_format(small_frame), 3, {}, {.in_order = true}};
    Reader reader = ring.reader();
    publish(ring, 3);
    std::optional<Frame> held = expect(reader, 0);
    expect(reader, 1);
    expect(reader, 2);
    assert_false(ring.try_acquire(1ms).has_value());
    held.reset();
    for (size_t turn = 0; turn < 7; ++turn) {
        assert_int_equal(ring.acquire().index(), turn % 3);
    }
}

// Each frame's bytes are its timestamp. Some are abandoned, and readers of every kind check them.
TEST(threads_follow_frames_that_are_published_or_abandoned_at_random) {
    constexpr int frames = 20'000;
    Ring ring = make_ring(5);
    std::atomic<int> wrong = 0;
    std::atomic<int> complete = 0;
    const auto read = [&](Reader reader, bool every) {
        while (auto frame = reader.next()) {
            try {
                for (size_t done = 0; done < small_frame; done += 64) {
                    frame->wait(done + 64);
                    const auto band = frame->bytes<uint8_t>().subspan(done, 64);
                    wrong += std::ranges::count(band, uint8_t(frame->timestamp_ns())) != 64;
                }
                frame->wait();
                complete += every ? 1 : 0;
            } catch (const Error &error) {
                wrong += error.code() != GPUBUF_ERROR_INCOMPLETE;
            }
        }
    };
    {
        const std::jthread follower{read, ring.reader(early), true};
        const std::jthread latest{read, ring.reader({.mode = ReadMode::latest, .early = true}),
                                  false};
        const std::jthread other{read, ring.reader(), true};
        std::mt19937 random{16}; // NOLINT(cert-msc32-c,cert-msc51-cpp)
        for (int number = 1; number <= frames; ++number) {
            RingSlot slot = ring.acquire();
            slot.begin(number);
            const size_t end = random() % 8 == 0 ? random() % 5 * 64 : SIZE_MAX;
            for (size_t done = 0; done < std::min(end, small_frame); done += 64) {
                std::ranges::fill(slot.host<uint8_t>().subspan(done, 64), uint8_t(number));
                slot.advance(done + 64);
            }
            if (end == SIZE_MAX) {
                slot.publish();
            }
        }
        ring.end();
    }
    assert_int_equal(wrong, 0);
    assert_int_equal(complete, 2 * ring.stats().published);
    assert_int_equal(ring.stats().published + ring.stats().lost_at_source, frames);
}

TEST(a_scribbled_control_block_leads_no_early_reader_out_of_bounds) {
    constexpr size_t slots = 3;
    const SocketPath path;
    std::mt19937 random{16}; // NOLINT(cert-msc32-c,cert-msc51-cpp)
    int refused = 0;
    for (int round = 0; round < 500; ++round) {
        Ring ring{make_format(fourcc("GREY"), 16, 16), slots, {.backend = Backend::pages}};
        ring.share(path);
        const Handshake peer{path};
        const Fd frames{peer.fds[0]};
        const Fd control{peer.fds[1]};
        const Mapping block{control, impl::Control::size_for(slots)};
        const auto scribble = [&] {
            constexpr size_t first = sizeof(impl::ControlHeader);
            for (int count = 0; count < 20; ++count) {
                block.data()[first + random() % (impl::Control::size_for(slots) - first)] =
                    static_cast<std::byte>(random());
            }
        };
        Reader reader = ring.reader({.mode = ReadMode(round % 2), .early = true});
        RingSlot slot = begun(ring, 100);
        try {
            scribble();
            if (auto frame = reader.try_next()) {
                slot.publish();
                scribble();
                (void)frame->try_wait();
                assert_true(frame->slot_index() < slots && frame->arrived() <= 256);
                assert_true(frame->bytes_used() <= 256 &&
                            frame->host().plane(0).data == frame->host().data());
            }
        } catch (const Error &error) {
            assert_true(error.code() == GPUBUF_ERROR_PROTOCOL ||
                        error.code() == GPUBUF_ERROR_INCOMPLETE);
            ++refused;
        }
    }
    assert_in_range(refused, 1, 499);
}
