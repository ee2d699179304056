// SPDX-License-Identifier: MIT
// Readers are stopped at random points while their writer skips them, fails and starts again.
#include <deque>
#include <random>

#include "frames.hpp"

using namespace gpubuf;
using namespace test;
using namespace std::chrono_literals;

namespace {

constexpr auto soak_timeout = 5ms;
constexpr size_t soak_slots = 24;

// The first is never stopped. The others spin a little, so that fewer stops find them asleep.
const std::array<ReaderOptions, 4> soak_readers{{
    {.wait = 60s, .reconnect = true},
    {.spin = 5us, .wait = 60s, .reconnect = true},
    {.mode = ReadMode::latest, .spin = 5us, .wait = 60s, .reconnect = true},
    {.spin = 5us, .early = true, .wait = 60s, .reconnect = true},
}};

struct Board {
    SharedCount published;      // by all writers. One that is killed may miss its last frame here
    SharedCount last_published; // by the writer that ends normally
    SharedCount writers;
    SharedCount finish;
    SharedCount healthy_frames;
    SharedCount longest_wait_ns; // of the healthy reader, within one epoch, since this was cleared
};

// Each writer has a format and pixels of its own.
size_t frame_size_in(uint64_t epoch) {
    return small_frame + epoch % 3 * 64;
}

bool is_from_its_writer(const Frame &frame) {
    const auto bytes = frame.bytes();
    return frame.format().frame_size == frame_size_in(frame.epoch()) &&
           bytes.size() == frame_size_in(frame.epoch()) &&
           is_filled({const_cast<std::byte *>(bytes.data()), bytes.size()},
                     frame.epoch() << 32 | frame.sequence());
}

Ring start_ring(const std::string &path, uint64_t epoch) {
    Ring ring{raw_format(frame_size_in(epoch)), soak_slots, {}, {.stall_timeout = soak_timeout}};
    ring.share(path);
    return ring;
}

void write_frames(Ring &ring, const Board &board, const std::function<bool()> &go_on) {
    ring.wait_for_readers(soak_readers.size());
    const uint64_t epoch = (*board.writers)++;
    uint64_t sequence = 0;
    for (; go_on(); ++sequence) {
        RingSlot slot = ring.acquire();
        if (sequence % 2 == 0) {
            slot.begin();
        }
        fill(slot.host(), epoch << 32 | sequence);
        slot.publish();
        ++*board.published;
    }
    *board.last_published = sequence;
}

// Returns false for an early frame whose writer was killed before it was complete.
bool completes(Frame &frame) try {
    frame.wait();
    return true;
} catch (const Error &error) {
    assert_true(error.code() == GPUBUF_ERROR_INCOMPLETE);
    return false;
}

void note_wait(const Board &board, std::chrono::nanoseconds wait) {
    *board.longest_wait_ns = std::max<uint64_t>(*board.longest_wait_ns, wait.count());
    ++*board.healthy_frames;
}

void read_through_everything(const std::string &path, size_t index, const Board &board) {
    Reader reader{path, soak_readers[index]};
    std::mt19937 random{static_cast<unsigned>(index)};
    std::deque<Frame> held;
    uint64_t delivered = 0;
    uint64_t dropped = 0;
    uint64_t epoch = UINT64_MAX;
    uint64_t expected = 0;
    for (auto last = std::chrono::steady_clock::now(); auto frame = reader.next();) {
        const bool same_writer = std::exchange(epoch, frame->epoch()) == frame->epoch();
        const auto before = std::exchange(last, std::chrono::steady_clock::now());
        if (index == 0) {
            note_wait(board, same_writer ? last - before : 0ns);
        }
        assert_true(same_writer ? frame->sequence() == expected + frame->dropped()
                                : frame->sequence() <= frame->dropped());
        expected = frame->sequence() + 1;
        dropped += frame->dropped();
        const ReaderStats stats = reader.stats();
        assert_int_equal(stats.published, stats.delivered + stats.dropped + stats.pending);
        assert_true(stats.delivered == ++delivered && stats.dropped >= dropped);

        if (completes(*frame)) {
            assert_true(is_from_its_writer(*frame));
            held.push_back(std::move(*frame));
        }
        for (const size_t keep = random() % 3; held.size() > keep; held.pop_front()) {
            assert_true(is_from_its_writer(held.front()));
        }
    }

    const ReaderStats stats = reader.stats();
    assert_int_equal(epoch, *board.writers - 1);
    assert_int_equal(stats.dropped, dropped + *board.last_published - expected);
    assert_in_range(delivered + stats.dropped, *board.published, *board.published + epoch);
}

void await_more(const SharedCount &count, uint64_t more) {
    const auto deadline = std::chrono::steady_clock::now() + 60s;
    for (const uint64_t wanted = *count + more; *count < wanted;
         std::this_thread::sleep_for(200us)) {
        assert_true(std::chrono::steady_clock::now() < deadline);
    }
}

// There are a thousand frames for each stop, and a restart after every tenth.
void soak(uint64_t stops) {
    allow_seconds(600);
    const SocketPath path;
    const Board board;
    std::vector<Child> readers;
    for (size_t i = 0; i < soak_readers.size(); ++i) {
        readers.emplace_back([&] { read_through_everything(path, i, board); });
    }
    const auto start_writer = [&] {
        return Child{[&] {
            Ring ring = start_ring(path, *board.writers);
            write_frames(ring, board, [&] { return *board.finish == 0; });
            ring.end();
        }};
    };

    Child writer = start_writer();
    std::mt19937 random{1};
    std::vector<double> waits_ms;
    for (uint64_t stop = 1; stop <= stops; ++stop) {
        await_more(board.published,
                   std::max(stop * 1000, *board.published + 100) - *board.published);
        std::this_thread::sleep_for(std::chrono::microseconds{random() % 500});
        const Child &victim = readers[1 + random() % 3];
        *board.longest_wait_ns = 0;
        victim.pause();
        await_more(board.healthy_frames, 3 * soak_slots); // which needs the victim to be skipped
        waits_ms.push_back(static_cast<double>(*board.longest_wait_ns) / 1e6);

        const bool resumes_first = random() % 2 == 0;
        if (resumes_first) {
            victim.resume();
        }
        if (stop % 10 == 0) {
            writer.kill();
            writer = start_writer();
        }
        victim.resume();
    }
    await_more(board.published, 10'000);
    *board.finish = 1;
    writer.assert_succeeds();
    std::ranges::for_each(readers, &Child::assert_succeeds);
    assert_true(*board.writers == stops / 10 + 1 && *board.published >= 1000 * stops);

    std::ranges::sort(waits_ms);
    print_message(
        "the healthy reader's longest wait in a stop, with a timeout of %d ms: median %.1f, "
        "99%% %.1f, worst %.1f ms\n",
        static_cast<int>(soak_timeout.count()), waits_ms[stops / 2], waits_ms[stops * 99 / 100],
        waits_ms.back());
}

} // namespace

TEST(frames_survive_stops_and_restarts) {
    soak(40);
}

TEST(a_million_frames_survive_a_thousand_stops_and_a_hundred_restarts) {
    soak(1000);
}

// A signal handler that sleeps stops a thread. ThreadSanitizer runs it at the next atomic
// operation.
TEST(threads_are_stopped_skipped_and_reconnected) {
    const SocketPath path;
    const Board board;
    struct sigaction sleeper {};
    sleeper.sa_handler = [](int) {
        const int saved = errno;
        poll(nullptr, 0, 3 * soak_timeout.count());
        errno = saved;
    };
    sigaction(SIGUSR1, &sleeper, nullptr);
    std::vector<std::jthread> readers;
    for (size_t i = 0; i < soak_readers.size(); ++i) {
        readers.emplace_back([&, i] { read_through_everything(path, i, board); });
    }

    std::mt19937 random{1};
    uint64_t skipped = 0;
    for (uint64_t epoch = 0; epoch < 10; ++epoch) {
        Ring ring = start_ring(path, epoch);
        // It has the writer's own mapping, so ThreadSanitizer sees both sides of each access.
        std::jthread local{[reader = ring.reader(), epoch]() mutable {
            while (const auto frame = reader.next()) {
                const auto bytes = frame->bytes();
                assert_true(is_filled({const_cast<std::byte *>(bytes.data()), bytes.size()},
                                      epoch << 32 | frame->sequence()));
                if (frame->sequence() >= 2500) {
                    break;
                }
            }
        }};
        ring.wait_for_readers(soak_readers.size() + 1);
        int frames = 0;
        write_frames(ring, board, [&] {
            if (++frames < 2400 && random() % 200 == 0) {
                const size_t victim = random() % soak_readers.size();
                pthread_kill((victim == 0 ? local : readers[victim]).native_handle(), SIGUSR1);
            }
            return frames <= 3000;
        });
        local.join();
        for (const ReaderInfo &reader : ring.readers()) {
            skipped += reader.skipped;
        }
        if (epoch == 9) {
            ring.end();
        }
    }
    readers.clear();
    assert_int_not_equal(skipped, 0);
}
