// SPDX-License-Identifier: MIT
// The longest inputs that a ring allows, and longer ones, under a cap on memory and time.
#include "costs.hpp"
#include "handshake.hpp"

using namespace gpubuf;
using namespace test;

namespace {

// Mostly for the stacks and heaps of the ring's threads.
constexpr size_t room = 512 * MiB;

} // namespace

TEST(the_most_slots_serve_the_most_readers) {
    cap_memory_and_time(GPUBUF_MAX_SLOTS * page + room, 30);
    const SocketPath path;
    Ring ring = make_ring(GPUBUF_MAX_SLOTS, {.backend = Backend::pages});
    ring.share(path);
    std::vector<Reader> readers;
    readers.emplace_back(path);
    while (readers.size() < GPUBUF_MAX_READERS) {
        readers.push_back(ring.reader());
    }
    for (uint64_t sequence = 0; auto slot = ring.try_acquire(); ++sequence) {
        fill(slot->host(), sequence);
        slot->publish();
    }
    for (Reader &reader : readers) {
        for (uint64_t sequence = 0; sequence < GPUBUF_MAX_SLOTS; ++sequence) {
            expect(reader, sequence);
        }
    }
    assert_int_equal(ring.stats().slots_in_use, 0);
    for (const size_t count : {size_t{GPUBUF_MAX_SLOTS + 1}, SIZE_MAX}) {
        assert_error(GPUBUF_ERROR_INVALID, " to 4096", [count] { make_ring(count); });
    }
}

TEST(the_longest_socket_path_works_and_a_longer_one_is_named) {
    cap_memory_and_time(room, 10);
    const SocketPath start;
    std::string path = start;
    const Ring ring = make_ring();
    for (const size_t length : {size_t{108}, 16 * MiB}) {
        path.resize(length, '\n');
        assert_error(GPUBUF_ERROR_INVALID, "1 to 107 bytes", [&] { ring.share(path); });
        assert_error(GPUBUF_ERROR_INVALID, "1 to 107 bytes", [&] { Reader{path}; });
    }
    path.resize(107);
    ring.share(path);
    assert_int_equal(Reader{path}.format().frame_size, small_frame);
}

TEST(a_handshake_message_that_is_too_long_is_refused_by_both_sides) {
    cap_memory_and_time(room, 10);
    const SocketPath path;
    const Ring ring = make_ring();
    ring.share(path);
    for (const size_t extra : {size_t{1}, 128 * KiB}) {
        const auto answer_to = [extra](const Fd &socket, std::vector<uint64_t> words) {
            const size_t length = words.size() * sizeof words[0] + extra;
            words.resize(length);
            assert_int_equal(write(socket, words.data(), length), length);
            words.assign(3, 0);
            wait_for_answer(socket);
            assert_return_code(read(socket, words.data(), 3 * sizeof words[0]), errno);
            return words;
        };
        assert_int_equal(
            answer_to(socket_at(path, connect), {Handshake::magic, impl::protocol_version})[2], 1);
        assert_int_equal(
            answer_to(Handshake{path}.socket, std::vector<uint64_t>(sizeof(impl::Join) / 8))[0], 0);
        assert_int_equal(ring.stats().readers, 0);

        Forgery longer{path};
        longer.length += extra;
        longer.assert_refused();
    }
}

TEST(the_longest_end_message_arrives_and_a_longer_one_is_cut_between_characters) {
    cap_memory_and_time(room, 10);
    const auto heard = [](const std::string &said) {
        Ring ring = make_ring();
        ring.end(Error{GPUBUF_ERROR_SYSTEM, said});
        assert_error(GPUBUF_ERROR_SYSTEM, "", [&] { (void)ring.reader().next(); });
        return std::string{gpubuf_last_error()};
    };
    const std::string longest(255, 'x');
    assert_true(heard(longest) == longest);
    assert_true(heard(std::string(16 * MiB, 'x')) == longest);
    assert_true(heard(longest.substr(1) + "\u20ac") == longest.substr(1));
    assert_contains(heard(""), "writer has failed");
}
