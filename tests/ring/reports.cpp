// SPDX-License-Identifier: MIT
// What a ring says of itself and its readers.
#include "handshake.hpp"

using namespace gpubuf;
using namespace test;
using namespace std::chrono_literals;

namespace {

bool is_stalling(const ReaderInfo &reader) {
    return (reader.flags & GPUBUF_READER_INFO_STALLING) != 0;
}

std::optional<RingReport> find_ring(const std::string &path) {
    for (const RingReport &report : query_rings()) {
        if (report.path == path) {
            return report;
        }
    }
    return std::nullopt;
}

} // namespace

TEST(a_report_marks_the_stalling_reader_only_while_it_stalls) {
    const SocketPath path;
    Ring ring = make_ring();
    ring.share(path);
    Reader healthy = ring.reader({.name = "healthy"});
    Reader slow{path, {.name = "slow"}};
    publish(ring, 4);
    const Frame held = expect(slow, 0);
    for (uint64_t sequence = 0; sequence < 3; ++sequence) {
        expect(healthy, sequence);
    }
    const Frame last = expect(healthy, 3);
    assert_false(is_stalling(ring.readers()[1]));

    assert_false(ring.try_acquire(1ms).has_value());
    const RingReport report = query_ring(path);
    assert_true(report.pid == getpid() && report.published == 4 && report.stalled_ns > 0);
    assert_true(report.reader_count == 2 && report.slots_in_use == 4 && report.path == path);
    assert_true(report.readers[0].held == 1 && !is_stalling(report.readers[0]));
    const ReaderInfo &culprit = report.readers[1];
    assert_string_equal(culprit.name, "slow");
    assert_true(culprit.pid == getpid() && culprit.held == 1 && culprit.pending == 3);
    assert_true(is_stalling(culprit));

    expect(slow, 1);
    assert_true(ring.report().stalled_ns == 0 && !is_stalling(ring.readers()[1]));
}

TEST(a_writer_that_holds_its_own_slots_blames_no_reader) {
    Ring ring = make_ring(3);
    Reader reader = ring.reader();
    publish(ring);
    const Frame held = expect(reader, 0);
    const std::array own{ring.acquire(), ring.acquire()};
    assert_false(ring.try_acquire(1ms).has_value());
    const RingReport report = ring.report();
    assert_true(report.stalled_ns > 0 && report.slots_acquired == 2);
    assert_false(is_stalling(report.readers[0]));
}

TEST(a_full_ring_still_gives_a_report) {
    const SocketPath path;
    Ring ring = make_ring();
    ring.share(path);
    std::vector<Reader> crowd;
    while (crowd.size() < GPUBUF_MAX_READERS) {
        crowd.push_back(ring.reader({.name = std::string(63, 'n')}));
    }
    assert_int_equal(query_ring(path).reader_count, GPUBUF_MAX_READERS);
    assert_error(GPUBUF_ERROR_INVALID, "63 bytes",
                 [&] { Reader(path, {.name = std::string(64, 'n')}); });
}

TEST(rings_are_found_without_trying_other_sockets) {
    const SocketPath path;
    const Fd decoy = socket_at(path + ".ring", bind);
    assert_return_code(listen(decoy, 1), errno);
    const Child writer{[&] {
        const Ring ring = make_ring();
        ring.share(path);
        pause();
    }};
    assert_true(eventually([&] { return find_ring(path).has_value(); }));
    assert_true(find_ring(path)->flags == 0 && find_ring(path)->pid == writer.pid());

    writer.pause();
    const RingReport stopped = find_ring(path).value();
    assert_true(stopped.flags == GPUBUF_REPORT_NO_ANSWER && stopped.pid == writer.pid());
    writer.kill();
    assert_false(find_ring(path).has_value());
    assert_error(GPUBUF_ERROR_NO_WRITER, "no writer", [&] { query_ring(path); });
    assert_false(is_readable(decoy));
}

TEST(another_users_ring_is_not_listed) {
    if (geteuid() != 0) {
        skip_because("needs root, to become another user");
    }
    const SocketPath path;
    const Ring ring = make_ring();
    ring.share(path);
    in_child([&] {
        become(nobody);
        assert_false(find_ring(path).has_value());
        assert_error(GPUBUF_ERROR_PERMISSION, "user", [&] { query_ring(path); });
    });
}
