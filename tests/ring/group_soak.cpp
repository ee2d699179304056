// SPDX-License-Identifier: MIT
// A group whose members are killed and paused at random.
#include <random>

#include "frames.hpp"

using namespace gpubuf;
using namespace test;
using namespace std::chrono_literals;

namespace group_soak {
namespace {

constexpr size_t frame_count = 100'000;
constexpr size_t blow_count = 500;

// What the members have done with a frame. One that is killed may have done only the first.
struct Fate {
    std::atomic<uint8_t> taken;
    std::atomic<uint8_t> released;
};

// The members sleep, poll or spin.
Child start_member(const std::string &path, Fate *fates, unsigned kind) {
    return Child{[&] {
        Reader member{path, {.spin = kind == 2 ? 20us : 0us, .group = "infer"}};
        while (!member.ended()) {
            assert_true(kind != 1 || is_readable(member.fd(), 60'000));
            if (auto frame = kind == 1 ? member.try_next() : member.next()) {
                Fate &fate = fates[frame->sequence()];
                ++fate.taken;
                if (frame->sequence() % 16 == 0) {
                    std::this_thread::sleep_for(100us); // so that many die with a frame
                }
                assert_true(is_whole(*frame));
                frame->release();
                ++fate.released;
            }
        }
    }};
}

} // namespace

TEST(each_of_100000_frames_reaches_one_member_or_is_dropped_through_500_kills_and_pauses) {
    auto *fates =
        static_cast<Fate *>(mmap(nullptr, frame_count * sizeof(Fate), PROT_READ | PROT_WRITE,
                                 MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    const SocketPath path;
    Ring ring = make_ring(16);
    ring.share(path);
    const Reader keeper =
        ring.reader({.group = "infer"}); // of the group's counts; it takes nothing
    std::mt19937 random{31};
    std::vector<Child> members;
    for (unsigned kind = 0; kind < 3; ++kind) {
        members.push_back(start_member(path, fates, kind));
    }

    size_t kills = 0;
    for (size_t blow = 0; blow < blow_count; ++blow) {
        const auto victim = static_cast<unsigned>(random() % members.size());
        const size_t before = random() % (frame_count / blow_count);
        const bool pauses = random() % 3 != 0;
        const bool dies = !pauses || random() % 2 == 0;
        publish(ring, before);
        pauses ? members[victim].pause() : members[victim].kill();
        publish(ring, frame_count / blow_count - before);
        if (pauses) {
            dies ? members[victim].kill() : members[victim].resume();
        }
        if (dies) {
            ++kills;
            members[victim] = start_member(path, fates, victim);
        }
    }
    ring.end();
    for (const Child &member : members) {
        member.assert_succeeds();
    }
    wait_for_readers(ring, 1);

    size_t finished = 0;
    size_t untaken = 0;
    for (const Fate &fate : std::span{fates, frame_count}) {
        assert_true(fate.taken <= 1);
        finished += fate.released;
        untaken += fate.taken == 0 ? 1 : 0;
    }
    // A member can die between a release and its note of that. Such a frame was taken.
    const uint64_t dropped = ring.readers().at(0).dropped;
    assert_in_range(dropped, std::max<size_t>(untaken, 1), frame_count - finished);
    assert_true(frame_count - finished <= kills && ring.stats().slots_in_use == 0);
}

} // namespace group_soak
