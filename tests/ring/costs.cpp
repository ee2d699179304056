// SPDX-License-Identifier: MIT
// The steady frame path allocates nothing, and an idle ring uses no CPU.
#include <ctime>

#include "costs.hpp"
#include "frames.hpp"

using namespace gpubuf;
using namespace test;
using namespace std::chrono_literals;

TEST(the_steady_frame_path_allocates_nothing) {
    const SocketPath path;
    const uint64_t at_start = heap_allocations();
    Ring ring = make_ring();
    ring.share(path);
    Pool pool{small_frame, 1};
    std::array readers{ring.reader(), Reader{path}, Reader{path, {.mode = ReadMode::latest}}};
    const int fd = readers[1].fd();
    std::this_thread::sleep_for(100ms); // until the socket's thread is asleep again
    assert_true(heap_allocations() > at_start);

    const uint64_t before = heap_allocations();
    for (uint64_t sequence = 0; sequence < 1000; ++sequence) {
        const Slot slot = pool.acquire();
        assert_false(pool.try_acquire().has_value());
        publish(ring);
        assert_true(is_readable(fd));
        for (Reader &reader : readers) {
            expect(reader, sequence);
            assert_false(reader.try_next(1us).has_value());
        }
    }
    assert_int_equal(heap_allocations() - before, 0);
}

TEST(converting_allocates_nothing_for_each_frame) {
    Ring ring{make_format(fourcc("NV12"), 64, 48), 2};
    Reader reader = ring.reader();
    const Converter convert{ring.format(), 32, 32};
    std::vector<float> out(size_t{3} * 32 * 32);
    publish(ring);
    convert(reader.next().value(), convert.array(out.data())); // the thread gets its rows
    const uint64_t before = heap_allocations();
    publish(ring);
    convert(reader.next().value(), convert.array(out.data()));
    assert_int_equal(heap_allocations() - before, 0);
}

TEST(an_idle_ring_uses_no_cpu) {
    const SocketPath path;
    Ring ring = make_ring(2);
    ring.share(path);
    std::array readers{ring.reader({.spin = 1ms}), Reader{path}};
    const std::array held{ring.acquire(), ring.acquire()};
    const std::array waiting{std::jthread{[&] { (void)readers[0].next(); }},
                             std::jthread{[&] { (void)readers[1].next(); }}, std::jthread{[&] {
                                 assert_error(GPUBUF_END, "", [&] { publish(ring); });
                             }}};
    std::this_thread::sleep_for(300ms);

    const long slept = sleeps();
    const std::clock_t used = std::clock();
    std::this_thread::sleep_for(500ms);
    assert_in_range(sleeps() - slept, 1, 2); // this thread's own
    // A thread that spins uses the whole 500 ms. A guest is also charged for its emulator's pauses.
    assert_in_range(std::clock() - used, 0, CLOCKS_PER_SEC / 10);
    ring.end();
}
