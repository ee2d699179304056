// SPDX-License-Identifier: MIT
// Live rings, and slots that are queued with a device.
#include <deque>
#include <random>

#include "frames.hpp"

using namespace gpubuf;
using namespace test;
using namespace std::chrono_literals;

namespace {

Ring make_live_ring(size_t slots) {
    return {raw_format(small_frame), slots, {}, {.live = true}};
}

// Keeps every slot that it can get queued, as a vendor's SDK is fed.
class Sdk {
public:
    explicit Sdk(Ring &ring) : ring_{ring} { refill(); }

    size_t refill() {
        while (auto slot = ring_.try_acquire()) {
            queue_.push_back(slot->keep_acquired());
        }
        return queue_.size();
    }

    void capture() {
        assert_int_not_equal(refill(), 0);
        fill(queue_.front().host(), ring_.stats().published);
        ring_.publish(queue_.front().host().data());
        queue_.pop_front();
        refill();
    }

private:
    Ring &ring_;
    std::deque<SlotView> queue_;
};

// Each frame must be whole when it comes and when it goes, and each missing one counted once.
void read_slowly(const std::string &path, size_t seed) {
    std::mt19937 random{static_cast<unsigned>(seed)};
    Reader reader{path, {.mode = ReadMode(seed % 3 == 1), .spin = 5us, .early = seed % 3 == 2}};
    std::optional<uint64_t> expected;
    while (auto frame = reader.next()) {
        frame->wait();
        assert_true(is_whole(*frame));
        assert_true(!expected || frame->sequence() == *expected + frame->dropped());
        expected = frame->sequence() + 1;
        const ReaderStats stats = reader.stats();
        assert_int_equal(stats.published, stats.delivered + stats.dropped + stats.pending);
        if (random() % 8 == 0) {
            std::this_thread::sleep_for(std::chrono::microseconds{random() % 300});
        }
        assert_true(is_whole(*frame));
    }
}

} // namespace

TEST(a_live_ring_takes_back_only_the_oldest_frames_of_a_stopped_reader) {
    for (const ReaderOptions &options : {ReaderOptions{}, ReaderOptions{.early = true}}) {
        Ring ring = make_live_ring(6);
        Reader stopped = ring.reader(options);
        Reader healthy = ring.reader();
        publish(ring);
        const Frame held = expect(stopped, 0);
        expect(healthy, 0);
        for (uint64_t sequence = 1; sequence < 50; ++sequence) {
            RingSlot slot = ring.try_acquire().value();
            fill(slot.host(), sequence);
            slot.publish();
            assert_int_equal(expect(healthy, sequence).dropped(), 0);
        }
        assert_true(is_whole(held));
        assert_int_equal(ring.readers()[0].skipped, 44);
        assert_int_equal(expect(stopped, 45).dropped(), 44);
        assert_int_equal(expect(stopped, 46).dropped(), 0);
    }
}

TEST(a_live_ring_waits_only_for_frames_that_readers_hold) {
    Ring ring = make_live_ring(2);
    Reader latest = ring.reader({.mode = ReadMode::latest});
    publish(ring);
    const Frame first = expect(latest, 0);
    publish(ring, 5); // each takes back the one on offer
    std::optional second = expect(latest, 5);
    assert_false(ring.try_acquire(20ms).has_value());
    assert_true(is_whole(first) && is_whole(*second));
    const std::jthread releases{[&second] { second.reset(); }};
    (void)ring.acquire();
}

TEST(an_sdk_on_a_live_ring_starves_no_reader_and_never_runs_out) {
    for (const size_t slots : {2, 3, 8}) {
        Ring ring = make_live_ring(slots);
        Reader stopped = ring.reader();
        Reader quarter = ring.reader();
        Reader healthy = ring.reader();
        Sdk sdk{ring};
        for (uint64_t sequence = 0; sequence < 100; ++sequence) {
            sdk.capture();
            assert_int_equal(sdk.refill() >= 2, slots > 2);
            assert_int_equal(expect(healthy, sequence).dropped(), 0);
            assert_true(sequence % 4 != 0 || is_whole(quarter.try_next().value()));
        }
        assert_int_equal(stopped.stats().pending, std::max<size_t>(slots - 2, 1));
        assert_int_equal(quarter.stats().delivered, 25);
    }
}

TEST(slots_that_an_sdk_has_queued_are_no_stall) {
    Ring ring = make_skipping_ring(4, 1ms);
    Reader reader = ring.reader();
    Sdk sdk{ring};
    sdk.capture();
    std::jthread{[&ring] { assert_false(ring.try_acquire(30ms).has_value()); }}.join();
    assert_false(ring.try_acquire().has_value());
    assert_true(ring.report().stalled_ns == 0 && reader.stats().dropped == 0);

    sdk.capture();
    sdk.capture();
    assert_true(ring.try_acquire(30s).has_value());
    assert_int_equal(reader.stats().dropped, 3);
}

TEST(a_writer_that_needs_three_slots_at_once_gets_past_a_stopped_reader) {
    for (const RingOptions &options :
         {RingOptions{.stall_timeout = 1ms}, RingOptions{.live = true}}) {
        Ring ring{raw_format(small_frame), 8, {}, options};
        const Reader stopped = ring.reader();
        std::deque<SlotView> kept;
        while (ring.stats().published < 20) {
            kept.push_back(ring.try_acquire(30s).value().keep_acquired());
            if (kept.size() == 3) {
                ring.publish(kept.front().host().data());
                kept.pop_front();
            }
        }
        assert_true(stopped.stats().dropped > 0);
    }
}

TEST(a_live_ring_leaves_readers_time_to_wake_for_its_last_slot) {
    Ring ring = make_live_ring(2);
    Reader reader = ring.reader();
    publish(ring);
    const Frame held = expect(reader, 0);
    const auto start = std::chrono::steady_clock::now();
    publish(ring, 2);
    assert_true(std::chrono::steady_clock::now() - start >= 1ms);
    assert_int_equal(expect(reader, 2).dropped(), 1);
}

TEST(a_live_ring_cannot_be_in_order) {
    assert_error(GPUBUF_ERROR_INVALID, "in order cannot be live",
                 [] { Ring(raw_format(1), 2, {}, {.in_order = true, .live = true}); });
}

// The healthy reader takes each frame before the next is captured, so it is never behind.
TEST(live_readers_that_are_paused_and_killed_cost_a_healthy_one_nothing) {
    const SocketPath path;
    Ring ring = make_live_ring(8);
    ring.share(path);
    const auto start = [&path](size_t seed) { return Child{[&] { read_slowly(path, seed); }}; };
    std::array others{start(0), start(1), start(2)};
    std::array<bool, 3> paused{};
    wait_for_readers(ring, 3);
    Reader healthy = ring.reader();
    Sdk sdk{ring};
    std::mt19937 random{25};
    for (uint64_t sequence = 0; sequence < 30'000; ++sequence) {
        sdk.capture();
        assert_int_equal(expect(healthy, sequence).dropped(), 0);
        const size_t victim = random() % 3;
        if (random() % 1000 == 0) {
            others[victim].kill();
            assert_true(eventually([&] { return ring.stats().readers <= 3; }));
            others[victim] = start(victim + 3 * (random() % 100));
            paused[victim] = false;
        } else if (random() % 50 == 0) {
            (paused[victim] = !paused[victim]) ? others[victim].pause() : others[victim].resume();
        }
    }
    std::ranges::for_each(others, &Child::resume);
    wait_for_readers(ring, 4);
    ring.end();
    std::ranges::for_each(others, &Child::assert_succeeds);
}

TEST(threads_that_lag_behind_a_live_ring_tear_nothing) {
    Ring ring = make_live_ring(6);
    std::vector<std::jthread> readers;
    for (const ReaderOptions &options :
         {ReaderOptions{}, ReaderOptions{.mode = ReadMode::latest}, ReaderOptions{.early = true}}) {
        readers.emplace_back([reader = ring.reader(options)]() mutable {
            uint64_t expected = 0;
            while (const auto frame = reader.next()) {
                assert_true(is_whole(*frame) && frame->sequence() == expected + frame->dropped());
                expected = frame->sequence() + 1;
            }
        });
    }
    publish(ring, 30'000);
    ring.end();
}
