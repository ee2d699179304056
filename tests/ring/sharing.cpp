// SPDX-License-Identifier: MIT
// A ring behind a socket: who may read it, and what each side's death or malice does to the other.
#include <fstream>
#include <random>
#include <vector>

#include <sys/socket.h>
#include <sys/stat.h>

#include "handshake.hpp"

using namespace gpubuf;
using namespace test;
using namespace std::chrono_literals;

TEST(frames_reach_another_process_read_only) {
    for (const auto backend : {Backend::automatic, Backend::pages}) {
        const SocketPath path;
        std::optional<Ring> ring{std::in_place, raw_format(MiB), 3,
                                 MemoryOptions{.backend = backend}};
        ring->share(path);
        const Child child{[&, served = ring->buffer().info().backend] {
            Reader reader{path};
            assert_true(reader.buffer().info().backend == served);
            assert_ptr_equal(Reader{path}.buffer().host().data(), reader.buffer().host().data());
            assert_int_equal(mprotect(reader.buffer().host().data(), page, PROT_WRITE), -1);
            const Handshake raw{path};
            assert_int_not_equal(try_map_writable(raw.fds[0], page), 0);
            assert_int_equal(pwrite(raw.fds[0], "x", 1, 0), -1);
            assert_true(ftruncate(raw.fds[0], 0) == -1 && ftruncate(raw.fds[1], 0) == -1);
            assert_int_equal(
                fallocate(raw.fds[0], FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, MiB), -1);
            assert_error(GPUBUF_ERROR_FORKED, "this ring", [&] { (void)ring->acquire(); });
            ring.reset(); // must not end the parent's stream

            std::array both{std::move(reader), Reader{path}};
            const Reader says_ready{path, {.mode = ReadMode::latest}};
            for (uint64_t sequence = 0; sequence < 20; ++sequence) {
                expect(both[0], sequence);
                expect(both[1], sequence);
            }
            assert_false(both[0].next().has_value());
        }};
        wait_for_readers(*ring, 3);
        publish(*ring, 20);
        ring->end();
        ring.reset();
        child.assert_succeeds();
        assert_false(std::filesystem::exists(path.c_str()));
    }
}

TEST(when_the_writer_is_killed_readers_keep_their_frames_and_a_new_one_takes_over) {
    const SocketPath path;
    const SharedCount step;
    const Child writer{[&] {
        Ring ring = make_ring();
        ring.share(path);
        ++*step;
        wait_for_readers(ring, 3);
        const Child outlives_the_writer{[] { pause(); }};
        publish(ring, 2);
        ++*step;
        pause();
    }};
    step.wait_for(1);
    std::array readers{Reader{path}, Reader{path}, Reader{path}};
    const Frame held = expect(readers[0], 0);
    for (Reader *drained : {&readers[1], &readers[2]}) {
        expect(*drained, 0);
        expect(*drained, 1);
    }
    step.wait_for(2);
    const auto assert_orphaned = [](Reader &reader) {
        assert_error(GPUBUF_ERROR_NO_WRITER, "has died", [&] { (void)reader.next(); });
    };
    std::thread asleep{assert_orphaned, std::ref(readers[1])};
    assert_false(is_readable(readers[2].fd(), 20));

    writer.kill();
    asleep.join();
    assert_true(is_readable(readers[2].fd(), 10'000));
    assert_orphaned(readers[2]);
    expect(readers[0], 1);
    assert_orphaned(readers[0]);
    assert_error(GPUBUF_ERROR_NO_WRITER, "no writer", [&] { Reader{path}; });

    Ring successor = make_ring();
    successor.share(path);
    Reader fresh{path};
    publish(successor, 3);
    expect(fresh, 0);
    assert_true(is_whole(held));
}

TEST(a_killed_readers_slots_come_back_even_if_its_child_lives) {
    const SocketPath path;
    const SharedCount holding;
    Ring ring = make_ring(2);
    ring.share(path);
    const Child reader{[&] {
        Reader mine{path};
        const Frame held = expect(mine, 0);
        const Child outlives_the_reader{[] { pause(); }};
        ++*holding;
        pause();
    }};
    wait_for_readers(ring, 1);
    publish(ring, 2);
    holding.wait_for(1);
    std::thread blocked{[&ring] { publish(ring, 4); }};
    reader.kill();
    blocked.join();
    assert_int_equal(ring.stats().readers, 0);
}

TEST(only_a_dead_writers_socket_is_replaced) {
    const SocketPath path;
    Ring ring = make_ring();
    const auto refused = [&](gpubuf_status code, const char *cause, const std::string &at) {
        assert_error(code, cause, [&] { ring.share(at); });
    };
    std::ofstream{path + "-file"} << "precious";
    refused(GPUBUF_ERROR_BUSY, "no socket", path + "-file");
    assert_string_equal(read_file(path + "-file").c_str(), "precious");
    socket_at(path + "-stale", bind);
    std::filesystem::create_symlink(path + "-stale", path + "-link");
    refused(GPUBUF_ERROR_BUSY, "no socket", path + "-link");
    refused(GPUBUF_ERROR_SYSTEM, "No such file", path + "/in/no/folder");
    refused(GPUBUF_ERROR_INVALID, "107 bytes", std::string(108, 'x'));
    assert_error(GPUBUF_ERROR_INVALID, "no group \"\\x0a\"", [&] { ring.share(path, "\n"); });

    Ring live = make_ring();
    live.share(path);
    refused(GPUBUF_ERROR_BUSY, "running program", path);
    Reader reader{path};
    publish(live);
    expect(reader, 0);

    ring.share(path + "-stale");
    refused(GPUBUF_ERROR_INVALID, "already", path + "-again");
}

TEST(of_writers_that_race_for_a_stale_socket_one_wins) {
    for (int round = 0; round < 20; ++round) {
        const SocketPath path;
        socket_at(path, bind);
        std::array rings{make_ring(), make_ring(), make_ring()};
        std::atomic<int> winners = 0;
        {
            std::vector<std::jthread> writers;
            for (const Ring &ring : rings) {
                writers.emplace_back([&] {
                    winners += gpubuf_ring_share(ring.handle(), path.c_str(), nullptr) == GPUBUF_OK;
                });
            }
        }
        assert_int_equal(winners, 1);
    }
}

TEST(a_33rd_reader_is_refused_until_one_leaves) {
    const SocketPath path;
    const Ring ring = make_ring();
    ring.share(path);
    std::vector<Fd> silent; // these get no reader ID, and cannot use up the writer's fds
    while (silent.size() < 200) {
        silent.push_back(socket_at(path, connect));
    }
    std::vector<Reader> readers;
    while (readers.size() < GPUBUF_MAX_READERS) {
        readers.emplace_back(path);
    }
    assert_true(is_readable(silent.front()));
    assert_error(GPUBUF_ERROR_LIMIT, "32 readers", [&] { Reader{path}; });
    readers.pop_back();
    readers.emplace_back(path);
}

TEST(another_protocol_version_is_refused_by_both_sides) {
    const SocketPath path;
    const Ring ring = make_ring();
    ring.share(path);
    constexpr uint64_t ours = impl::protocol_version;
    for (const uint64_t version : {ours - 1, ours + 1}) {
        const Handshake other{path, version};
        assert_true(other.answer[0] == Handshake::magic && other.answer[1] == ours &&
                    other.answer[2] == 1 && other.fds[0] == -1);
    }

    const Fd listener = socket_at(path + "-other", bind);
    assert_return_code(listen(listener, 1), errno);
    const auto refused = [&](const std::array<uint64_t, 3> &answer, const char *cause) {
        const std::jthread writer{[&] {
            const Fd connection{accept(listener, nullptr, nullptr)};
            assert_int_equal(write(connection, answer.data(), sizeof answer), sizeof answer);
        }};
        assert_error(GPUBUF_ERROR_PROTOCOL, cause, [&] { Reader{path + "-other"}; });
    };
    refused({Handshake::magic, ours - 1, 1}, "upgrade gpubuf in the writer");
    refused({Handshake::magic, ours + 1, 1}, "upgrade gpubuf in this program");
    refused({Handshake::magic, ours, 0}, "no gpubuf ring");
    refused({7, 7, 7}, "no gpubuf ring");
}

TEST(another_user_is_refused_unless_in_the_group) {
    if (geteuid() != 0) {
        skip_because("needs root, to be other users");
    }
    constexpr gid_t group = 4242;
    const SocketPath owner_only;
    const SocketPath for_group;
    const std::array rings{make_ring(), make_ring()};
    umask(0);
    rings[0].share(owner_only);
    rings[1].share(for_group, std::to_string(group));
    const auto refused = [](const std::string &path, gid_t member_of, const char *cause) {
        in_child([&] {
            become(1234, member_of);
            assert_error(GPUBUF_ERROR_PERMISSION, cause, [&] { Reader{path}; });
        });
    };
    refused(owner_only, group, "may not");
    refused(for_group, group + 1, "may not");
    in_child([&] {
        become(1234, group);
        assert_int_equal(Reader{for_group}.format().frame_size, small_frame);
    });

    // The credentials decide, whatever becomes of the file's mode.
    assert_true(chmod(owner_only.c_str(), 0666) == 0 && chmod(for_group.c_str(), 0666) == 0);
    refused(owner_only, group, "refuses this user");
    refused(for_group, group + 1, "refuses this user");
}

TEST(scribbling_on_the_control_block_crashes_neither_the_writer_nor_a_reader) {
    const SocketPath path;
    const SharedCount passes;
    Ring ring = make_ring(8);
    ring.share(path);
    const Child vandal{[&] {
        const Handshake raw{path};
        const Mapping control{raw.fds[1], static_cast<size_t>(lseek(raw.fds[1], 0, SEEK_END))};
        auto *words = reinterpret_cast<volatile uint32_t *>(control.data());
        for (std::mt19937 random{1};; ++*passes) {
            // Small numbers get past the first checks, and large ones would do the harm.
            words[random() % (control.size() / 4)] = uint32_t(random() >> random() % 33);
        }
    }};
    passes.wait_for(1);

    size_t corrupt = 0;
    for (int round = 0; round < 300 || corrupt == 0 || ring.stats().published < 2000; ++round) {
        Reader reader{path, {.mode = round % 2 != 0 ? ReadMode::latest : ReadMode::every}};
        for (int turn = 0; turn < 10; ++turn) {
            if (auto slot = ring.try_acquire(100us)) {
                slot->publish();
            }
            try {
                if (const auto frame = reader.try_next()) {
                    assert_true(frame->slot_index() < 8 && frame->bytes().size() <= small_frame);
                }
            } catch (const Error &error) {
                corrupt += error.code() == GPUBUF_ERROR_PROTOCOL ? 1 : 0;
            }
        }
    }
    vandal.kill();
    wait_for_readers(ring, 0);
    publish(ring, 100);
}
