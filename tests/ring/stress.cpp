// SPDX-License-Identifier: MIT
// Many checksummed frames, past readers that join, stall, leave and are killed at random.
#include <deque>
#include <random>
#include <vector>

#include "frames.hpp"

using namespace gpubuf;
using namespace test;

namespace {

constexpr size_t slot_count = 32;

struct Tally {
    uint64_t delivered = 0;
    uint64_t dropped = 0;
};

// Reads up to `limit` frames, in one of three ways, and holds a few for a while. Each must be whole
// when it comes and when it goes, and the reader's counts must match our own at every step.
Tally read_and_check(Reader &reader, ReadMode mode, uint64_t limit, std::mt19937 &random) {
    const bool by_fd = random() % 3 == 0;
    std::deque<Frame> held;
    Tally tally;
    for (uint64_t expected = 0; tally.delivered < limit && !reader.ended();) {
        assert_true(!by_fd || is_readable(reader.fd(), 60'000));
        auto frame = by_fd ? reader.try_next() : reader.next();
        if (!frame) {
            continue;
        }
        assert_true(is_whole(*frame));
        assert_true(mode == ReadMode::latest || frame->dropped() == 0);
        assert_true(tally.delivered == 0 || frame->sequence() == expected + frame->dropped());
        expected = frame->sequence() + 1;
        ++tally.delivered;
        tally.dropped += frame->dropped();

        const ReaderStats stats = reader.stats();
        assert_int_equal(stats.published, stats.delivered + stats.dropped + stats.pending);
        assert_int_equal(stats.delivered, tally.delivered);
        assert_true(mode == ReadMode::latest ? stats.dropped >= tally.dropped : stats.dropped == 0);

        held.push_back(std::move(*frame));
        if (random() % 2000 == 0) {
            std::this_thread::sleep_for(std::chrono::microseconds{random() % 2000});
        }
        for (const size_t keep = random() % 3; held.size() > keep; held.pop_front()) {
            assert_true(is_whole(held.front()));
        }
    }
    return tally;
}

void read_to_the_end(Reader reader, ReadMode mode, const std::atomic<uint64_t> &total) {
    std::mt19937 random{static_cast<unsigned>(mode)};
    const Tally tally = read_and_check(reader, mode, UINT64_MAX, random);
    const ReaderStats stats = reader.stats();
    assert_int_equal(tally.delivered + tally.dropped, total);
    assert_true(stats.published == total && stats.dropped == tally.dropped && stats.pending == 0);
}

template <class Join> void visit(Join join, std::mt19937 &random) {
    const auto mode = random() % 2 == 0 ? ReadMode::every : ReadMode::latest;
    Reader reader =
        join(ReaderOptions{.mode = mode, .spin = std::chrono::microseconds{random() % 3}});
    read_and_check(reader, mode, random() % 3000, random);
}

void end_and_check_slots(Ring &ring, const SharedCount &total) {
    *total = ring.stats().published;
    ring.end();
    wait_for_readers(ring, 0);
    assert_int_equal(ring.stats().slots_in_use, 0);
}

void kill_readers(unsigned kills) {
    allow_seconds(600);
    const uint64_t frames = uint64_t{1000} * kills;
    const SocketPath path;
    const SharedCount total;
    Ring ring = make_ring(slot_count);
    ring.share(path);
    const auto stayer = [&](ReadMode mode) {
        return Child{[&] { read_to_the_end(Reader{path, {.mode = mode}}, mode, *total); }};
    };
    const std::array stayers{stayer(ReadMode::every), stayer(ReadMode::latest)};
    wait_for_readers(ring, 2);

    std::atomic<bool> killing = true;
    std::thread writer{[&] {
        while (killing || ring.stats().published < frames) {
            publish(ring, 1000);
        }
    }};
    const auto visitor = [&path](unsigned seed) {
        return Child{[&] {
            for (std::mt19937 random{seed};;) {
                visit([&](const ReaderOptions &options) { return Reader{path, options}; }, random);
            }
        }};
    };
    std::mt19937 random{1};
    std::array visitors{visitor(kills), visitor(kills + 1), visitor(kills + 2)};
    for (unsigned kill = 0; kill < kills; ++kill) {
        // Spread over all the frames, and at any moment of a visitor's life.
        assert_true(
            eventually([&] { return ring.stats().published >= kill * (frames / kills); }, 60));
        std::this_thread::sleep_for(std::chrono::microseconds{random() % 1000});
        Child &victim = visitors[random() % visitors.size()];
        victim.kill();
        victim = visitor(kill);
    }
    std::ranges::for_each(visitors, &Child::kill);
    killing = false;
    writer.join();

    wait_for_readers(ring, 2);
    {
        std::vector<RingSlot> all; // but for those that the two who stay may be holding
        while (all.size() < slot_count - 4) {
            all.push_back(ring.acquire());
        }
    }
    end_and_check_slots(ring, total);
    std::ranges::for_each(stayers, &Child::assert_succeeds);
}

} // namespace

TEST(kills_tear_nothing) {
    kill_readers(40);
}

TEST(a_million_frames_and_a_thousand_kills_tear_nothing) {
    kill_readers(1000);
}

TEST(threads_that_join_stall_and_leave_tear_nothing) {
    const SharedCount total;
    Ring ring = make_ring(slot_count);
    std::vector<std::jthread> threads;
    for (const auto mode : {ReadMode::every, ReadMode::latest}) {
        threads.emplace_back(read_to_the_end, ring.reader({.mode = mode}), mode, std::cref(*total));
    }
    for (unsigned seed = 0; seed < 3; ++seed) {
        threads.emplace_back([&, seed] {
            for (std::mt19937 random{seed}; *total == 0;) {
                visit([&](const ReaderOptions &options) { return ring.reader(options); }, random);
            }
        });
    }
    publish(ring, 50'000);
    end_and_check_slots(ring, total);
}

TEST(threads_that_free_slots_never_take_one_from_each_other) {
    Ring ring = make_ring(2);
    std::atomic<int> lost = 0;
    {
        std::vector<std::jthread> sdks(2);
        for (std::jthread &sdk : sdks) {
            sdk = std::jthread{[&] {
                for (int round = 0; round < 100'000; ++round) {
                    gpubuf_slot slot{};
                    void *host = gpubuf_ring_allocate_slot(ring.handle(), 1);
                    gpubuf_ring_find_slot(ring.handle(), host, &slot);
                    lost += gpubuf_ring_publish(ring.handle(), slot.index, nullptr) != GPUBUF_OK;
                    gpubuf_ring_free_slot(ring.handle(), host);
                }
            }};
        }
    }
    assert_int_equal(lost, 0);
}

TEST(threads_that_share_one_reader_get_each_frame_once) {
    constexpr uint64_t frames = 20'000;
    Ring ring = make_ring();
    Reader reader = ring.reader();
    std::vector<std::atomic<int>> seen(frames);
    {
        std::vector<std::jthread> workers(3);
        for (std::jthread &worker : workers) {
            worker = std::jthread{[&] {
                while (const auto frame = reader.next()) {
                    seen.at(frame->sequence()) += is_whole(*frame) ? 1 : 2;
                }
            }};
        }
        publish(ring, frames);
        ring.end();
    }
    assert_int_equal(std::count(seen.begin(), seen.end(), 1), frames);
}
