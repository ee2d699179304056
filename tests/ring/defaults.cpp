// SPDX-License-Identifier: MIT
// What the obvious code gets: no damaged frame, true timestamps, and each loss counted once.
#include <cmath>
#include <random>

#include "frames.hpp"

using namespace gpubuf;
using namespace test;
using namespace std::chrono_literals;

namespace {

int64_t monotonic_ns() {
    return std::chrono::nanoseconds{std::chrono::steady_clock::now().time_since_epoch()}.count();
}

ReaderOptions options_of_kind(unsigned kind) {
    return {.mode = ReadMode(kind & 1), .early = (kind & 2) != 0, .keep_damaged = (kind & 4) != 0};
}

struct Counter {
    bool take() {
        auto frame = reader.try_next();
        if (frame) {
            (void)frame->confirm();
            accounted += 1 + frame->dropped() + frame->lost_at_source() + frame->lost_to_stall();
            // An early reader that got the start of an abandoned frame has still lost it.
            accounted -= frame->arrived() != small_frame ? 1 : 0;
        }
        return frame.has_value();
    }

    Reader reader;
    uint64_t accounted = 0;
};

} // namespace

TEST(readers_skip_damaged_frames_and_free_their_slots) {
    for (unsigned kind = 0; kind < 4; ++kind) {
        Ring ring = make_ring(2);
        Reader reader = ring.reader(options_of_kind(kind));
        for (int i = 0; i < 5; ++i) {
            ring.try_acquire().value().publish({.damaged = true, .lost_at_source = 1});
            assert_false(reader.try_next().has_value());
            assert_non_null(std::strstr(gpubuf_last_error(), "damaged"));
        }
        assert_false(is_readable(reader.fd()));
        assert_true(ring.report().damaged_in_a_row == 5 && ring.readers()[0].pending == 0);
        publish(ring);
        const Frame good = expect(reader, 5);
        assert_true(good.dropped() == 5 && good.lost_at_source() == 5 &&
                    reader.stats().damaged == 5);
        assert_true(ring.report().damaged == 5 && ring.report().damaged_in_a_row == 0);
        assert_false(reader.try_next().has_value());
        assert_null(std::strstr(gpubuf_last_error(), "damaged"));
    }
}

TEST(an_early_frame_that_turns_out_damaged_fails_its_wait) {
    for (const bool keep : {false, true}) {
        Ring ring = make_ring();
        Reader reader = ring.reader({.early = true, .keep_damaged = keep});
        RingSlot slot = ring.acquire();
        slot.begin();
        Frame frame = reader.next().value();
        slot.publish({.damaged = true});
        assert_error(GPUBUF_ERROR_INVALID, "confirm()",
                     [&] { ring.acquire().publish({.like = frame}); });
        assert_int_equal(frame.confirm(), keep);
        assert_true(frame.damaged());
        if (!keep) {
            assert_error(GPUBUF_ERROR_INCOMPLETE, "damaged", [&] { frame.wait(); });
        }
    }
}

TEST(publishing_like_a_frame_passes_on_all_that_is_known_of_it) {
    Ring in{raw_format(small_frame), 4, {}, {.meta_size = 8}};
    Ring out{raw_format(1), 4, {}, {.meta_size = 8}};
    Reader stage = in.reader({.mode = ReadMode::latest, .keep_damaged = true});
    Reader last = out.reader({.keep_damaged = true});
    const std::array meta{std::byte{7}, std::byte{9}};
    publish(in, 2);
    publish(in, 1,
            {.timestamp_ns = 0,
             .damaged = true,
             .lost_at_source = 3,
             .lost_to_stall = 4,
             .meta = meta});
    auto frame = stage.next();
    out.acquire().publish({.like = frame});
    out.acquire().publish({.like = *frame, .timestamp_ns = 5, .meta = std::span{meta}.first(1)});

    const Frame copy = last.next().value(), changed = last.next().value();
    assert_true(copy.timestamp_ns() == 0 && copy.damaged() &&
                std::ranges::equal(copy.meta(), meta));
    assert_true(copy.lost_at_source() == 3 && copy.lost_to_stall() == 4 + 2);
    assert_true(changed.timestamp_ns() == 5 && changed.meta().size() == 1);
    make_ring().acquire().publish({.like = frame}); // with no room for metadata
    frame->release();
    assert_error(GPUBUF_ERROR_INVALID, "no longer held",
                 [&] { out.acquire().publish({.like = frame}); });
}

TEST(a_frame_with_no_timestamp_gets_the_time_of_its_begin_or_publish) {
    Ring ring = make_ring();
    Reader reader = ring.reader();
    const int64_t before = monotonic_ns();
    RingSlot begun = ring.acquire();
    begun.begin();
    const int64_t between = monotonic_ns();
    begun.publish();
    assert_int_equal(
        gpubuf_ring_publish(ring.handle(), ring.acquire().keep_acquired().index(), nullptr), 0);
    const int64_t first = reader.next()->timestamp_ns(), second = reader.next()->timestamp_ns();
    assert_true(before <= first && first <= between && between <= second &&
                second <= monotonic_ns());
}

TEST(aligning_refuses_timestamps_that_do_not_rise_and_keeps_the_losses) {
    Ring left = make_ring(8), right = make_ring(8);
    Reader a = left.reader(), b = right.reader();
    Aligner aligner{{a, b}, 1ns};
    publish(left, 1, {.timestamp_ns = 10, .lost_at_source = 2});
    publish(left, 2, {.timestamp_ns = 20});
    publish(right, 2, {.timestamp_ns = 20});
    const auto match = aligner.try_next().value();
    assert_true(match[0].lost_at_source() == 2 && match[0].dropped() == 1);
    assert_error(GPUBUF_ERROR_INVALID, "do not rise", [&] { (void)aligner.try_next(); });
}

TEST(each_missing_frame_is_counted_once_by_every_kind_of_reader) {
    for (unsigned seed = 0; seed < 20; ++seed) {
        std::mt19937 random{seed};
        Ring ring{raw_format(small_frame), 5, {}, {.live = true}};
        std::vector<Counter> counters;
        for (unsigned kind = 0; kind < 8; ++kind) {
            counters.push_back({ring.reader(options_of_kind(kind))});
        }
        uint64_t frames = 0;
        for (int step = 0; step < 300; ++step, ++frames) {
            RingSlot slot = ring.acquire();
            if (const auto fate = random() % 4; fate == 0) {
                slot.begin();
                slot.abandon();
            } else {
                if (fate == 1) {
                    slot.begin();
                }
                const uint64_t lost = random() % 2, stalled = random() % 2;
                slot.publish({.damaged = random() % 4 == 0,
                              .lost_at_source = lost,
                              .lost_to_stall = stalled});
                frames += lost + stalled;
            }
            for (Counter &counter : counters) {
                (void)(random() % 3 == 0 && counter.take());
            }
        }
        publish(ring);
        for (Counter &counter : counters) {
            while (counter.take()) {
            }
            assert_int_equal(counter.accounted, frames + 1);
        }
    }
}

TEST(rows_that_never_came_are_not_a_number) {
    const Format format = make_format(fourcc("NV12"), 8, 8);
    const Converter convert{format, 8, 8};
    Ring ring{format, 2};
    Reader reader = ring.reader({.keep_damaged = true});
    for (const auto &[bytes, rows] :
         {std::pair{0, 0}, {64, 0}, {64 + 15, 2}, {64 + 16, 4}, {96, 8}}) {
        ring.acquire().publish({.bytes_used = static_cast<uint64_t>(bytes)});
        std::array<float, size_t{3} * 64> out{};
        convert(reader.next().value(), convert.array(out.data()));
        for (size_t i = 0; i < out.size(); ++i) {
            assert_int_equal(std::isnan(out[i]), std::cmp_greater_equal(i % 64 / 8, rows));
        }
    }
}

TEST(one_number_is_for_every_channel) {
    Ring ring{make_format(fourcc("RGB3"), 2, 1), 2};
    Reader reader = ring.reader();
    RingSlot slot = ring.acquire();
    std::ranges::fill(slot.host<uint8_t>(), 51);
    slot.publish();
    const Frame frame = reader.next().value();
    // The top row is the picture, and the bottom row a bar.
    const auto assert_rows = [&](const ConverterOptions &options, std::array<float, 3> picture,
                                 std::array<float, 3> bar) {
        const Converter convert{ring.format(), 2, 2, options};
        std::array<float, 12> out{};
        convert(frame, convert.array(out.data()));
        for (size_t i = 0; i < out.size(); ++i) {
            assert_float_equal(out[i], (i % 4 < 2 ? picture : bar)[i / 4], 1e-5F);
        }
    };
    assert_rows({.mean = {0.1F}, .letterbox = true, .fill = {0.5F}}, {0.1F, 0.1F, 0.1F},
                {0.4F, 0.4F, 0.4F});
    assert_rows({.std = 0.5F, .letterbox = true, .white_balance = {2}}, {0.8F, 0.8F, 0.8F}, {});
    assert_rows({.mean = {0, 0.1F, 0.2F},
                 .std = std::array{1.0F, 0.5F, 1.0F},
                 .letterbox = true,
                 .fill = {{1, 0.5F, 0.2F}}},
                {0.2F, 0.2F, 0}, {1, 0.8F, 0});
}

TEST(timeouts_name_their_cause) {
    Ring ring = make_ring(2);
    const Reader stuck = ring.reader();
    publish(ring, 2);
    assert_false(ring.try_acquire(1ms).has_value());
    assert_non_null(std::strstr(gpubuf_last_error(), "has 2 unread"));

    const SocketPath path;
    const Child writer{[&] {
        const Ring shared = make_ring();
        shared.share(path);
        pause();
    }};
    (void)Reader{path, {.wait = 30s}};
    writer.pause();
    const auto start = std::chrono::steady_clock::now();
    assert_error(GPUBUF_ERROR_TIMEOUT, "may be stopped", [&] { Reader{path, {.wait = 10ms}}; });
    assert_true(std::chrono::steady_clock::now() - start <
                9s); // the usual limit for an answer is 10
    writer.kill();
}
