// SPDX-License-Identifier: MIT
// Three processes joined by two device rings, each killed again and again.
#include <random>

#include <sys/prctl.h>

#include "stage.hpp"

using namespace gpubuf;
using namespace test;
using namespace std::chrono_literals;

namespace {

constexpr size_t stage_frame = 4096;
constexpr size_t stage_slots = 8;

// Byte i of frame n is pattern[i] + n in the first ring, and one more in the second. Its metadata
// is n.
struct Stages {
    SocketPath first_ring, second_ring;
    SharedCount checked, wrong, started;

    static Ring share(const std::string &path) {
        Ring ring{raw_format(stage_frame), stage_slots, device_memory, {.meta_size = 4}};
        ring.share(path);
        return ring;
    }

    static Buffer make_pattern() {
        Buffer pattern{stage_frame, {.gpu = 0}};
        fill(pattern.host(), 1);
        return pattern;
    }

    // Reads for ever, from each writer that comes to `path`.
    static void follow(const std::string &path, const std::function<void(Frame &)> &use) {
        for (;; std::this_thread::sleep_for(5ms)) {
            try {
                for (Reader reader{path}; auto frame = reader.next();) {
                    use(*frame);
                }
            } catch (const Error &error) {
                assert_int_equal(error.code(), GPUBUF_ERROR_NO_WRITER);
            }
        }
    }

    void run_first(gpubuf_stream stream) const {
        const Buffer pattern = make_pattern();
        Ring ring = share(first_ring);
        for (auto number = static_cast<uint32_t>(getpid());; ++number) {
            wait_for_readers(ring, 1);
            RingSlot slot = ring.acquire();
            app::launch(stream, {.to = slot.on(stream).data(),
                                 .from = pattern.device(),
                                 .size = stage_frame,
                                 .addend = number});
            slot.publish({.meta = std::as_bytes(std::span{&number, 1})});
        }
    }

    void run_middle(gpubuf_stream stream) const {
        Ring ring = share(second_ring);
        follow(first_ring, [&](Frame &frame) {
            RingSlot slot = ring.acquire();
            app::launch(stream, {.to = slot.on(stream).data(),
                                 .from = frame.on(stream).data(),
                                 .size = stage_frame,
                                 .addend = 1});
            slot.publish({.meta = frame.meta()});
        });
    }

    void run_last(gpubuf_stream stream) const {
        constexpr size_t batch = 32;
        const Buffer pattern = make_pattern();
        const Buffer copies{batch * stage_frame, {.gpu = 0}};
        std::vector<uint8_t> numbers;
        follow(second_ring, [&](Frame &frame) {
            uint8_t *copy = copies.device<uint8_t>() + numbers.size() * stage_frame;
            app::launch(stream, {.to = copy, .from = frame.on(stream).data(), .size = stage_frame});
            numbers.push_back(static_cast<uint8_t>(frame.meta()[0]));
            if (numbers.size() < batch) {
                return;
            }
            assert_int_equal(app::finish(stream), 0);
            const uint8_t *byte = copies.host<uint8_t>().data();
            for (const uint8_t number : std::exchange(numbers, {})) {
                for (const uint8_t expected : pattern.host<uint8_t>()) {
                    if (*byte++ != static_cast<uint8_t>(expected + number + 1)) {
                        ++*wrong;
                    }
                }
            }
            *checked += batch;
        });
    }

    [[nodiscard]] Child start(size_t stage) const {
        const uint64_t before = *started;
        const Child child{[&] {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            gpubuf_stream stream = stream_on(0);
            ++*started;
            constexpr std::array bodies{&Stages::run_first, &Stages::run_middle, &Stages::run_last};
            (this->*bodies.at(stage))(stream);
        }};
        started.wait_for(before + 1);
        return child;
    }
};

// From a child, because this process must not start CUDA while it still forks.
int64_t free_gpu_memory() {
    const SharedCount bytes;
    in_child([&] {
        app::use_gpu(0);
        size_t free = 0, total = 0;
        assert_int_equal(cuda::cuMemGetInfo_v2(&free, &total), cuda::success);
        *bytes = free;
    });
    return static_cast<int64_t>(*bytes);
}

void assert_gpu_memory_returns_to(int64_t before) {
    assert_true(eventually([&] { return before - free_gpu_memory() < int64_t{8 * MiB}; }));
}

// The last stage is killed three times as often as each of the others.
void kill_stages(size_t rounds, uint64_t frames) {
    allow_seconds(600);
    const int64_t free_when_idle = free_gpu_memory();
    const Stages stages;
    std::array running{stages.start(0), stages.start(1), stages.start(2)};
    stages.checked.wait_for(1);
    const int64_t free_when_running = free_gpu_memory();

    std::vector<size_t> victims;
    for (size_t round = 0; round < rounds; ++round) {
        victims.insert(victims.end(), {0, 1, 2, 2, 2});
    }
    std::ranges::shuffle(victims, std::mt19937{15});
    for (const size_t victim : victims) {
        running.at(victim).kill();
        running.at(victim) = stages.start(victim);
        stages.checked.wait_for(*stages.checked + frames / victims.size());
    }
    assert_gpu_memory_returns_to(free_when_running);
    std::ranges::for_each(running, &Child::kill);
    assert_gpu_memory_returns_to(free_when_idle);
    assert_int_equal(*stages.wrong, 0);
    assert_true(*stages.checked >= frames);
}

} // namespace

TEST(killed_stages_brief) {
    kill_stages(2, 2000);
}

TEST(killed_stages_100_times_in_100000_frames) {
    kill_stages(20, 100'000);
}
