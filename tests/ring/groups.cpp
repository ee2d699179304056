// SPDX-License-Identifier: MIT
// Groups of readers, of which one member gets each frame.
#include "handshake.hpp"

using namespace gpubuf;
using namespace test;
using namespace std::chrono_literals;

namespace {

constexpr ReaderOptions in_group{.group = "infer"};
constexpr ReaderOptions latest_in_group{.mode = ReadMode::latest, .group = "infer"};
constexpr ReaderOptions early_in_group{.early = true, .group = "infer"};

// It is then waiting, as far as the writer knows.
void ask_in_vain(Reader &member) {
    assert_false(member.try_next().has_value());
}

// A member in another process, which takes some frames, and then asks for one that it leaves lying.
Child start_idle_member(const Ring &ring, const std::string &path, size_t frames) {
    const SharedCount is_ready;
    const uint32_t readers = ring.stats().readers;
    const Child child{[&] {
        Reader member{path, in_group};
        std::vector<Frame> held;
        while (held.size() < frames) {
            held.push_back(member.next().value());
        }
        (void)member.fd();
        *is_ready = 1;
        pause();
    }};
    wait_for_readers(ring, readers + 1);
    is_ready.wait_for(frames == 0 ? 1 : 0);
    return child;
}

void await_report(const Ring &ring, const std::function<bool(const ReaderInfo &)> &condition) {
    assert_true(eventually([&] { return condition(ring.readers().at(0)); }));
}

// Reads to the end, and adds one to the count of each frame.
void count_frames(Reader &reader, std::vector<std::atomic<int>> &counts, bool polls) {
    while (!reader.ended()) {
        assert_true(!polls || is_readable(reader.fd(), 30'000));
        if (const auto frame = reader.try_next(polls ? 0s : 30s)) {
            assert_true(is_whole(*frame) && frame->dropped() == 0);
            ++counts.at(static_cast<size_t>(frame->sequence()));
        }
    }
}

} // namespace

TEST(threads_of_each_group_get_each_frame_once_and_other_readers_get_all) {
    constexpr size_t frames = 5000;
    Ring ring = make_ring(8);
    std::vector<std::atomic<int>> inferred(frames);
    std::vector<std::atomic<int>> encoded(frames);
    std::array infer{ring.reader(in_group), ring.reader(in_group),
                     ring.reader({.spin = 20us, .group = "infer"})};
    Reader encode = ring.reader({.group = "encode"});
    Reader other = ring.reader();
    {
        const std::array threads{std::jthread{[&] { count_frames(infer[0], inferred, false); }},
                                 std::jthread{[&] { count_frames(infer[1], inferred, true); }},
                                 std::jthread{[&] { count_frames(infer[2], inferred, false); }},
                                 std::jthread{[&] { count_frames(encode, encoded, false); }},
                                 std::jthread{[&] { count_frames(encode, encoded, false); }}};
        for (uint64_t sequence = 0; sequence < frames; ++sequence) {
            publish(ring);
            assert_int_equal(expect(other, sequence).dropped(), 0);
        }
        ring.end();
    }
    assert_int_equal(std::count(inferred.begin(), inferred.end(), 1), frames);
    assert_int_equal(std::count(encoded.begin(), encoded.end(), 1), frames);
    assert_int_equal(ring.stats().slots_in_use, 0);
}

TEST(a_busy_groups_frames_wait_for_any_member_and_hold_the_writer_back) {
    Ring ring = make_ring();
    std::optional<Reader> first = ring.reader(in_group);
    publish(ring, 4);
    assert_false(ring.try_acquire(10ms).has_value());
    assert_int_equal(first->stats().pending, 4);
    expect(*first, 0);

    Reader second = ring.reader(in_group);
    expect(second, 1);
    ask_in_vain(*first);
    first.reset();
    assert_int_equal(expect(second, 2).dropped(), 0);
    const ReaderInfo info = ring.readers().at(0);
    assert_string_equal(info.group, "infer");
    assert_true(info.delivered == 2 && info.pending == 1 && info.held == 0 && info.dropped == 0);
}

TEST(a_group_with_no_members_keeps_no_frames) {
    Ring ring = make_ring();
    std::optional<Reader> member = ring.reader(in_group);
    publish(ring, 4);
    member.reset();
    assert_int_equal(ring.stats().slots_in_use, 0);

    member = ring.reader(in_group);
    publish(ring, 4);
    const Frame held = expect(*member, 4);
    assert_int_equal(held.dropped(), 0);
    member->stop();
    publish(ring, 10);
    assert_true(ring.stats().slots_in_use == 1 && is_whole(held));
}

TEST(a_stopped_members_offer_goes_to_another) {
    Ring ring = make_ring();
    Reader first = ring.reader(in_group);
    Reader second = ring.reader(in_group);
    ask_in_vain(first);
    publish(ring);
    first.stop();
    assert_int_equal(expect(second, 0).dropped(), 0);
    assert_true(!first.next() && ring.stats().slots_in_use == 0);
}

TEST(a_paused_members_offer_goes_to_another) {
    const SocketPath path;
    Ring ring = make_ring();
    ring.share(path);
    const Child paused = start_idle_member(ring, path, 0);
    paused.pause();
    publish(ring);
    Reader member = ring.reader(in_group);
    assert_int_equal(expect(member, 0).dropped(), 0);
    paused.kill();
}

TEST(members_that_look_in_turn_do_not_pass_a_frame_between_them_for_ever) {
    for (const ReaderOptions &options : {in_group, latest_in_group}) {
        Ring ring = make_ring();
        std::array members{ring.reader(options), ring.reader(options)};
        publish(ring);
        for (size_t look = 0; !members[look % 2].try_next(); ++look) {
            assert_true(look < 200);
            std::this_thread::sleep_for(15ms);
            if (options.mode == ReadMode::latest) {
                publish(ring);
            }
        }
    }
}

TEST(a_dead_members_offer_goes_to_another_and_its_held_frame_is_dropped_once) {
    const SocketPath path;
    Ring ring = make_ring();
    ring.share(path);
    const Child doomed = start_idle_member(ring, path, 1);
    publish(ring, 3);
    await_report(ring, [](const ReaderInfo &info) { return info.delivered == 1; });
    std::array members{ring.reader(in_group), ring.reader(in_group)};
    doomed.kill();
    wait_for_readers(ring, 2);
    assert_int_equal(expect(members[0], 1).dropped(), 1);
    assert_int_equal(expect(members[1], 2).dropped(), 0);
    assert_true(members[0].stats().dropped == 1 && members[1].stats().dropped == 0);
    assert_true(ring.readers().at(1).dropped == 1 && ring.stats().slots_in_use == 0);
}

TEST(a_latest_group_keeps_only_the_newest_frame) {
    Ring ring = make_ring();
    Reader first = ring.reader(latest_in_group);
    Reader second = ring.reader(latest_in_group);
    publish(ring, 10);
    assert_int_equal(ring.stats().slots_in_use, 1);
    assert_int_equal(expect(first, 9).dropped(), 9);

    ask_in_vain(second);
    publish(ring, 10);
    assert_int_equal(ring.stats().slots_in_use, 1);
    assert_int_equal(expect(second, 19).dropped(), 9);
    ask_in_vain(first);
}

TEST(a_latest_groups_newer_frames_do_not_stay_with_a_paused_member) {
    Ring ring = make_ring();
    Reader paused = ring.reader(latest_in_group);
    Reader healthy = ring.reader(latest_in_group);
    publish(ring);
    const Frame held = expect(healthy, 0); // so the other is preferred
    ask_in_vain(paused);
    publish(ring);
    for (int frames = 0; !healthy.try_next(); ++frames) {
        assert_true(frames < 10);
        std::this_thread::sleep_for(1ms);
        publish(ring);
    }
}

TEST(every_member_hears_of_losses_at_the_source_and_one_of_damage) {
    Ring ring = make_ring();
    std::array members{ring.reader(in_group), ring.reader(in_group)};
    publish(ring, 1, {.damaged = true});
    publish(ring, 2, {.lost_at_source = 3});
    const Frame first = expect(members[0], 1);
    const Frame second = expect(members[1], 2);
    assert_true(first.lost_at_source() == 3 && first.dropped() == 1);
    assert_true(second.lost_at_source() == 6 && second.dropped() == 0);
    assert_true(members[0].stats().damaged == 1 && ring.readers().at(1).dropped == 1);
}

TEST(early_members_follow_a_frame_each_and_get_no_abandoned_one) {
    Ring ring = make_ring();
    std::array members{ring.reader(early_in_group), ring.reader(early_in_group)};
    Reader other = ring.reader();
    std::array slots{ring.acquire(), ring.acquire(), ring.acquire(), ring.acquire()};
    ask_in_vain(members[0]);
    slots[0].begin();
    slots[0].abandon();
    for (const size_t slot : {1, 2, 3}) {
        slots[slot].begin();
        fill(slots[slot].host(), slot - 1);
        slots[slot].advance(10 * slot);
    }
    Frame first = members[0].try_next(30s).value();
    Frame second = members[1].try_next(30s).value();
    assert_true(first.arrived() == 10 && second.arrived() == 20);
    assert_true(first.lost_at_source() == 1 && first.dropped() == 0);

    for (const size_t slot : {1, 2, 3}) {
        slots[slot].publish();
        expect(other, slot - 1);
    }
    assert_true(first.confirm() && is_whole(first) && second.confirm() && is_whole(second));
    assert_true(expect(members[0], 2).try_wait()); // it was published while in the queue
}

TEST(a_live_ring_takes_back_a_groups_oldest_frames) {
    Ring ring{raw_format(small_frame), 4, {}, {.live = true}};
    std::array members{ring.reader(in_group), ring.reader(in_group)};
    Reader other = ring.reader();
    publish(ring);
    expect(other, 0);
    const Frame held = expect(members[0], 0);
    ask_in_vain(members[1]);
    for (uint64_t sequence = 1; sequence < 20; ++sequence) {
        publish(ring);
        assert_int_equal(expect(other, sequence).dropped(), 0);
    }
    assert_int_equal(expect(members[1], 17).dropped(), 16);
    assert_int_equal(expect(members[0], 18).dropped(), 0);
    assert_true(is_whole(held));
}

TEST(a_stuck_group_costs_one_stall_timeout_and_then_goes_on) {
    Ring ring = make_skipping_ring(2, 100ms);
    Reader member = ring.reader(in_group);
    ask_in_vain(member);
    publish(ring, 3);
    assert_true((ring.readers().at(0).flags & GPUBUF_READER_INFO_SKIPPED) != 0);
    for (int i = 0; i < 8; ++i) {
        RingSlot slot = ring.try_acquire().value();
        fill(slot.host(), ring.stats().published);
        slot.publish();
    }
    assert_int_equal(expect(member, 10).dropped(), 10);
    assert_int_equal(ring.readers().at(0).flags, 0);
}

TEST(a_group_is_not_skipped_for_slots_that_the_writer_has_itself) {
    Ring ring = make_skipping_ring(3, 1ms);
    Reader member = ring.reader(early_in_group);
    std::array slots{ring.acquire(), ring.acquire(), ring.acquire()};
    slots[0].begin();
    slots[1].begin();
    assert_false(ring.try_acquire(30ms).has_value());

    // Nor while a member is waiting for the writer's rows.
    const Frame arriving = member.try_next(30s).value();
    slots[1].publish();
    assert_false(ring.try_acquire(30ms).has_value());
    assert_int_equal(member.stats().dropped, 0);
}

TEST(members_share_the_queued_frames_after_the_ring_is_gone) {
    const SocketPath path;
    std::optional<Ring> ring = make_ring(8);
    ring->share(path);
    std::array members{Reader{path, in_group}, Reader{path, in_group}};
    Reader another_group{path, {.group = "encode"}};
    publish(*ring, 6);
    const Frame held = expect(members[0], 0);
    ask_in_vain(members[0]);
    ring->end();
    ring.reset();

    assert_int_equal(members[1].stats().pending, 5);
    for (uint64_t sequence = 1; sequence < 6; ++sequence) {
        assert_int_equal(expect(members[sequence % 2], sequence).dropped(), 0);
    }
    for (Reader &member : members) {
        assert_true(!member.next() && member.stats().dropped == 0);
    }
    expect(another_group, 0);
}

TEST(a_frame_that_a_member_dies_with_after_the_end_is_dropped) {
    const SocketPath path;
    Ring ring = make_ring();
    ring.share(path);
    Reader survivor = ring.reader(in_group);
    publish(ring, 2);
    ring.end();
    const SharedCount has_frame;
    const Child doomed{[&] {
        Reader member{path, in_group};
        const Frame held = expect(member, 0);
        *has_frame = 1;
        pause();
    }};
    has_frame.wait_for(1);
    doomed.kill();
    wait_for_readers(ring, 1);
    assert_int_equal(expect(survivor, 1).dropped(), 1);
}

TEST(a_dead_writers_queue_is_dropped_once_and_its_group_reconnects) {
    const SocketPath path;
    const SharedCount step;
    const auto write = [&] {
        Ring ring = make_ring();
        ring.share(path);
        ring.wait_for_readers(2);
        publish(ring, 4);
        ++*step;
        pause();
    };
    const Child first{write};
    constexpr ReaderOptions options{.wait = 60s, .reconnect = true, .group = "infer"};
    std::array members{Reader{path, options}, Reader{path, options}};
    step.wait_for(1);
    const Frame held = expect(members[0], 0);
    first.kill();

    const Child second{write};
    step.wait_for(2);
    const Frame one = expect(members[0], 0);
    const Frame other = expect(members[1], 1);
    assert_true(one.epoch() == 1 && one.dropped() == 3 && other.dropped() == 0 && is_whole(held));
    second.kill();
}

TEST(a_slow_member_that_reconnects_gets_the_frames_of_a_ring_that_has_ended) {
    const SocketPath path;
    std::optional<Ring> ring = make_ring();
    ring->share(path);
    Reader member{path, {.reconnect_after_end = true, .group = "infer"}};
    for (int clip = 0; clip < 2; ++clip) {
        ring->wait_for_readers(1);
        publish(*ring, 2);
        ring->end();
        ring = make_ring();
        ring->share(path);
    }
    assert_false(ring->wait_for_readers(1, 200ms));
    for (uint64_t frame = 0; frame < 4; ++frame) {
        assert_int_equal(expect(member, frame % 2).epoch(), frame / 2);
    }
}

TEST(a_member_unlike_its_group_is_refused) {
    const SocketPath path;
    Ring ring = make_ring();
    ring.share(path);
    std::optional<Reader> member = ring.reader(in_group);
    for (const ReaderOptions &unlike : {latest_in_group, early_in_group}) {
        assert_error(GPUBUF_ERROR_INVALID, "same mode", [&] { (void)ring.reader(unlike); });
        assert_error(GPUBUF_ERROR_INVALID, "same mode", [&] { Reader(path, unlike); });
    }
    assert_error(GPUBUF_ERROR_INVALID, "1 to 63 bytes",
                 [&] { Reader(path, {.group = std::string(64, 'g')}); });
    member.reset();
    member = ring.reader(latest_in_group);
    assert_int_equal(ring.stats().readers, 1);
}

TEST(a_group_is_named_in_c_and_its_name_is_copied) {
    Ring ring = make_ring();
    gpubuf_reader_options options = GPUBUF_READER_OPTIONS_INIT;
    gpubuf_reader *member = nullptr;
    char name[8] = "";
    options.group = name;
    assert_int_equal(gpubuf_reader_create(ring.handle(), &options, &member), GPUBUF_ERROR_INVALID);
    std::strcpy(name, "infer");
    assert_int_equal(gpubuf_reader_create(ring.handle(), &options, &member), GPUBUF_OK);
    name[0] = 'x';

    Reader other = ring.reader(in_group);
    publish(ring, 2);
    expect(other, 0);
    gpubuf_frame frame{};
    frame.struct_size = sizeof frame;
    assert_int_equal(gpubuf_reader_next(member, GPUBUF_FOREVER, &frame), GPUBUF_OK);
    assert_int_equal(frame.sequence, 1);
    gpubuf_reader_destroy(member);
}

TEST(a_ring_has_room_for_a_group_for_each_reader) {
    Ring ring = make_ring();
    std::vector<Reader> members;
    while (members.size() < GPUBUF_MAX_READERS) {
        members.push_back(ring.reader({.group = std::to_string(members.size())}));
    }
    assert_error(GPUBUF_ERROR_LIMIT, "32 readers", [&] { (void)ring.reader(in_group); });
    publish(ring);
    for (Reader &member : members) {
        expect(member, 0);
    }
}

TEST(a_members_fd_is_readable_for_each_of_its_frames_and_the_end) {
    Ring ring = make_ring();
    Reader member = ring.reader(in_group);
    const int fd = member.fd();
    assert_false(is_readable(fd));
    publish(ring, 2);
    for (uint64_t sequence = 0; sequence < 2; ++sequence) {
        assert_true(is_readable(fd, 30'000));
        assert_int_equal(member.try_next().value().sequence(), sequence);
    }
    ask_in_vain(member);
    assert_false(is_readable(fd));
    ring.end();
    assert_true(is_readable(fd) && !member.try_next() && member.ended());
}

// Each frame is withdrawn at once, so some offers come and go while the member asks for a wake-up.
TEST(a_polling_member_whose_offers_are_withdrawn_is_still_woken) {
    Ring ring = make_ring();
    Reader member = ring.reader({.early = true, .keep_damaged = true, .group = "infer"});
    const int fd = member.fd();
    const std::jthread writer{[&](const std::stop_token &token) {
        while (!token.stop_requested()) {
            RingSlot slot = ring.acquire();
            slot.begin();
        }
    }};
    for (const auto end = std::chrono::steady_clock::now() + 1s;
         std::chrono::steady_clock::now() < end;) {
        assert_true(is_readable(fd, 10'000));
        (void)member.try_next();
    }
}

TEST(a_member_that_releases_an_offer_without_taking_it_gives_no_frame_twice) {
    const SocketPath path;
    Ring ring = make_ring(2);
    ring.share(path);
    const Handshake handshake{path};
    void *block = mmap(nullptr, impl::Control::size_for(2), PROT_READ | PROT_WRITE, MAP_SHARED,
                       handshake.fds[1], 0);
    auto *slots =
        reinterpret_cast<impl::ControlSlot *>(static_cast<impl::ControlHeader *>(block) + 1);

    std::optional<Reader> broken = ring.reader(in_group);
    Reader member = ring.reader(in_group);
    ask_in_vain(*broken);
    publish(ring);
    slots[0].released = 1;
    publish(ring, 2);
    broken.reset();
    expect(member, 1);
    expect(member, 2);
    assert_false(member.try_next(20ms).has_value());
}
