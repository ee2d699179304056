// SPDX-License-Identifier: MIT
// Readers that are behind vivid, beside one that is not.
#include <random>

#include "driver.hpp"

using namespace gpubuf;
using namespace test;
using namespace std::chrono_literals;

namespace {

// An emulated machine can itself be too late for a frame, which counts as lost at the source. The
// rate is low so that the healthy reader is not.
const CameraOptions small_and_slow{.width = 320, .height = 180, .frame_rate = {10, 1}};

Child start_reading(const std::string &path, std::chrono::milliseconds each) {
    return Child{[&] {
        for (Reader reader{path, {.reconnect = true}}; const auto frame = reader.next();) {
            std::this_thread::sleep_for(each);
        }
    }};
}

void read_for(Reader &healthy, int frames) {
    while (frames-- != 0) {
        const Frame frame = healthy.next().value();
        assert_int_equal(frame.dropped(), 0);
        assert_int_equal(frame.lost_to_stall(), 0);
    }
}

} // namespace

TEST(a_stopped_reader_and_a_slow_one_cost_a_healthy_one_no_frame) {
    const SocketPath path;
    const Camera camera{load_vivid(), small_and_slow};
    camera.share(path);
    const Child stopped = start_reading(path, 0ms);
    start_reading(path, 400ms); // a quarter of the frames
    wait_for_readers(camera, 2);
    Reader healthy = camera.reader();
    stopped.pause();
    read_for(healthy, 30);
    stopped.resume();
    read_for(healthy, 5);
    assert_true(camera.readers()[0].skipped > 10 && camera.readers()[1].skipped > 10);
    print_message("the camera itself lost %d\n", static_cast<int>(healthy.stats().lost_at_source));
}

TEST(readers_that_are_paused_and_killed_at_random_cost_a_healthy_one_no_frame) {
    const SocketPath path;
    const Camera camera{load_vivid(), small_and_slow};
    camera.share(path);
    std::array others{start_reading(path, 0ms), start_reading(path, 150ms)};
    Reader healthy = camera.reader();
    std::mt19937 random{25};
    for (int round = 0; round < 16; ++round) {
        Child &victim = others[random() % 2];
        victim.pause();
        read_for(healthy, 1 + static_cast<int>(random() % 9));
        if (random() % 2 == 0) {
            victim.kill();
            victim = start_reading(path, std::chrono::milliseconds{random() % 300});
        }
        victim.resume();
    }
}
