// SPDX-License-Identifier: MIT
// Matching frames by timestamp.
#include <random>
#include <set>

#include "frames.hpp"

using namespace gpubuf;
using namespace test;
using namespace std::chrono_literals;

namespace {

void publish_at(Ring &ring, std::initializer_list<int64_t> timestamps) {
    for (const int64_t timestamp : timestamps) {
        ring.try_acquire().value().publish({.timestamp_ns = timestamp});
    }
}

// Takes frames on the ticks of a 100 Hz clock, with jitter. Like a camera, it cannot wait for a
// slot.
struct SimulatedCamera {
    static constexpr int64_t period_ns = 10'000'000;

    Ring ring = make_ring(8);
    Reader reader = ring.reader();
    std::set<int> captured{};

    void expose(int tick, std::mt19937 &random) {
        if (random() % 100 >= 3) {
            RingSlot slot = ring.try_acquire().value();
            slot.host<int>()[0] = tick;
            slot.publish(
                {.timestamp_ns = tick * period_ns + static_cast<int>(random() % 2'000'000)});
            captured.insert(tick);
        }
    }
};

} // namespace

TEST(lossy_cameras_with_an_outage_give_exactly_the_right_pairs) {
    std::mt19937 random{1};
    std::array<SimulatedCamera, 2> cameras;
    Aligner aligner{{cameras[0].reader, cameras[1].reader}, 3ms};
    std::vector<int> paired;
    const auto read = [&] {
        while (const auto pair = aligner.try_next()) {
            paired.push_back(pair->at(0).bytes<int>()[0]);
            assert_int_equal(pair->at(1).bytes<int>()[0], paired.back());
        }
    };
    // The second camera's frames arrive two ticks late, and it is out for a second.
    for (int tick = 3; tick < 3000; ++tick) {
        cameras[0].expose(tick, random);
        read();
        if (tick < 1000 || tick >= 1100) {
            cameras[1].expose(tick - 2, random);
            read();
        }
    }
    cameras[0].ring.end();
    cameras[1].ring.end();
    read();

    std::vector<int> in_both;
    std::ranges::set_intersection(cameras[0].captured, cameras[1].captured, back_inserter(in_both));
    assert_true(aligner.ended() && paired == in_both && paired.size() > 2600);
    for (size_t i = 0; i < cameras.size(); ++i) {
        assert_int_equal(aligner.unmatched(i), cameras[i].captured.size() - paired.size());
        assert_int_equal(cameras[i].ring.stats().slots_in_use, 0);
    }
}

TEST(a_blocked_aligner_keeps_reading_the_healthy_ring) {
    Ring healthy = make_ring();
    Ring dead = make_ring();
    Reader left = healthy.reader();
    Reader right = dead.reader();
    Aligner aligner{{left, right}, 0ns};
    const std::jthread writer{[&] {
        for (int64_t time = 1; time <= 500; ++time) {
            healthy.acquire().publish({.timestamp_ns = time});
        }
        publish_at(dead, {500});
    }};
    assert_int_equal(aligner.next().value()[0].timestamp_ns(), 500);
    assert_int_equal(aligner.unmatched(0), 499);
}

TEST(every_two_of_the_aligned_frames_are_within_the_tolerance) {
    std::array rings{make_ring(), make_ring(), make_ring()};
    std::array readers{rings[0].reader(), rings[1].reader(), rings[2].reader()};
    Aligner aligner{{readers[0], readers[1], readers[2]}, 10ns};
    publish_at(rings[0], {INT64_MIN + 1, 110, 200, INT64_MAX});
    publish_at(rings[1], {100, 210});
    publish_at(rings[2], {120, 205});
    const auto frames = aligner.try_next().value();
    assert_true(frames[0].timestamp_ns() == 200 && frames[1].timestamp_ns() == 210 &&
                frames[2].timestamp_ns() == 205);

    rings[1].end({GPUBUF_ERROR_NO_DEVICE, "unplugged"});
    assert_error(GPUBUF_ERROR_NO_DEVICE, "unplugged", [&] { (void)aligner.next(); });
    assert_int_equal(readers[0].stats().held, 1);
}

TEST(stopping_any_reader_ends_the_aligner) {
    std::array rings{make_ring(), make_ring()};
    std::array readers{rings[0].reader(), rings[1].reader()};
    Aligner aligner{{readers[0], readers[1]}, 1ms};
    publish_at(rings[0], {1});
    assert_false(aligner.try_next().has_value());
    readers[0].stop();
    assert_false(aligner.try_next().has_value());
    assert_true(aligner.ended() && aligner.unmatched(0) == 1);
}

TEST(an_aligner_checks_its_arguments_and_releases_what_waits) {
    Ring ring = make_ring();
    const Ring silent = make_ring();
    Reader reader = ring.reader();
    Reader other = silent.reader();
    assert_error(GPUBUF_ERROR_INVALID, "no readers", [] { Aligner({}, 1ms); });
    assert_error(GPUBUF_ERROR_INVALID, "itself", [&] { Aligner({reader, reader}, 1ms); });
    assert_error(GPUBUF_ERROR_INVALID, "negative", [&] { Aligner({reader}, -1ms); });
    {
        Aligner aligner{{reader, other}, 1ms};
        assert_error(GPUBUF_ERROR_INVALID, "no reader 2", [&] { (void)aligner.unmatched(2); });
        const std::array<gpubuf_frame *, 2> none{};
        assert_int_equal(gpubuf_aligner_next(aligner.handle(), 0, none.data()),
                         GPUBUF_ERROR_INVALID);
        publish_at(ring, {1});
        assert_false(aligner.try_next(1ms).has_value());
        assert_int_equal(reader.stats().held, 1);
    }
    assert_int_equal(reader.stats().held, 0);
}
