// SPDX-License-Identifier: MIT
// When the thread behind a stream wait sleeps and spins, against a simulated clock.
#include "ring/reader/look_schedule.hpp"

#include "harness.hpp"

using namespace std::chrono_literals;
using gpubuf::impl::Clock;

namespace {

struct Followed {
    Clock::duration late{}; // at seeing the last byte
    Clock::duration spun{};
    int sleeps = 0;
};

// The frame has 270 bands. Each sleep ends 60 microseconds late.
Followed follow(Clock::duration pause, Clock::duration readout, Clock::duration last_band_late) {
    constexpr int64_t bands = 270;
    gpubuf::impl::LookSchedule schedule;
    Followed result;
    const Clock::duration end = pause + readout + last_band_late;
    Clock::duration now{};
    while (now < end) {
        const auto bytes = std::clamp<int64_t>((now - pause) * bands / readout, 0, bands - 1);
        const auto sleep = schedule.sleep_after(Clock::time_point{now}, bytes, bands);
        now += sleep == 0s ? 1us : sleep + 60us;
        result.spun += sleep == 0s ? 1us : 0us;
        result.sleeps += sleep == 0s ? 0 : 1;
    }
    result.late = now - end;
    return result;
}

} // namespace

TEST(a_streams_thread_spins_only_at_the_end_of_a_frame) {
    for (const auto pause : {0ms, 3ms}) {
        for (const auto readout : {2ms, 8ms, 16ms, 33ms}) {
            const Followed followed = follow(pause, readout, 0s);
            assert_true(followed.late <= 1us && followed.spun < 1ms && followed.sleeps < 70);
        }
    }
}

TEST(a_streams_thread_sleeps_while_its_writer_is_paused) {
    const Followed followed = follow(0s, 8ms, 1s);
    assert_true(followed.spun <= 2ms && followed.late < 1100us && followed.sleeps < 1100);
}
