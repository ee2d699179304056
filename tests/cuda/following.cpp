// SPDX-License-Identifier: MIT
// Streams and kernels that wait for a frame's bytes.
#include <cstdio>
#include <future>

#include "stage.hpp"

using namespace gpubuf;
using namespace test;
using namespace std::chrono_literals;

namespace {

constexpr ReaderOptions early_on_gpu{.gpu = 0, .early = true};

// A stage that copies the frames of `input`, as they arrive, into `output`.
struct Copier {
    explicit Copier(std::chrono::milliseconds spin = {})
        : reader{input.reader({.gpu = 0, .spin = spin, .early = true})} {}

    void copy(Frame &frame, RingSlot &slot, size_t from, size_t to) const {
        frame.wait_on(stream, to);
        app::launch(stream, {.to = slot.on(stream).data() + from,
                             .from = frame.on(stream).data() + from,
                             .size = to - from});
    }

    /// Begins a frame of `value`, of which only the first half has arrived.
    RingSlot begin(uint8_t value) {
        RingSlot slot = input.acquire();
        std::ranges::fill(slot.host<uint8_t>(), 0);
        std::ranges::fill(slot.host<uint8_t>().first(small_frame / 2), value);
        slot.begin();
        slot.advance(small_frame / 2);
        return slot;
    }

    static void complete(RingSlot slot) {
        std::ranges::fill(slot.host<uint8_t>().subspan(small_frame / 2), slot.host<uint8_t>()[0]);
        slot.publish();
    }

    void pass_on() {
        Frame frame = reader.try_next().value();
        RingSlot slot = output.acquire();
        copy(frame, slot, 0, small_frame / 2);
        copy(frame, slot, small_frame / 2, small_frame);
        frame.release();
        slot.publish();
    }

    void expect_good(uint8_t value) {
        const Frame frame = results.try_next(30s).value();
        assert_false(frame.damaged());
        assert_true(all_are(frame.bytes<uint8_t>(), value));
    }

    void expect_damaged() { assert_true(results.try_next(30s).value().damaged()); }

    gpubuf_stream stream = stream_on(0);
    Ring input = make_ring(4, {.gpu = 0});
    Ring output = make_ring(4, {.gpu = 0});
    Reader results = output.reader({.keep_damaged = true});
    Reader reader;
};

// One that polls alone, a few that share the polling, and more than a GPU can run at once.
unsigned blocks_in_round(unsigned round) {
    return std::array{1U, 5U, 3000U}[round % 3];
}

void require_following_kernel() {
    if (!app::can_follow()) {
        skip_because("a following kernel needs nvcc and a real GPU");
    }
}

} // namespace

TEST(a_following_stream_waits_for_each_band_of_a_frame_but_the_thread_does_not) {
    Copier stages[]{Copier{}, Copier{1ms}};
    for (uint8_t value = 1; value < 20; ++value) {
        Copier &stage = stages[value % 2];
        RingSlot slot = stage.begin(value);
        stage.pass_on();
        assert_false(stage.results.try_next(5ms).has_value());
        Copier::complete(std::move(slot));
        stage.expect_good(value);
    }
}

TEST(following_a_cut_frame_damages_its_result_and_no_later_one) {
    Copier stage;
    for (const bool publish_short : {false, true}) {
        for (const bool before_the_wait : {false, true}) {
            std::optional<RingSlot> slot = stage.begin(1);
            if (!before_the_wait) {
                stage.pass_on();
            }
            publish_short ? slot->publish({.bytes_used = small_frame - 1}) : slot.reset();
            if (before_the_wait) {
                stage.pass_on();
            }
            RingSlot next = stage.begin(2);
            stage.pass_on();
            Copier::complete(std::move(next));
            stage.expect_damaged();
            stage.expect_good(2);
        }
    }
}

TEST(following_a_cut_frame_damages_every_slot_of_that_stream_and_of_no_other) {
    Copier stage;
    const Stage other;
    stage.begin(1);
    stage.reader.try_next().value().wait_on(stage.stream, small_frame);
    for (int result = 0; result < 2; ++result) {
        RingSlot slot = stage.output.acquire();
        (void)slot.on(stage.stream);
        slot.publish();
        stage.expect_damaged();
    }
    other.publish(stage.output, 5);
    stage.expect_good(5);
}

TEST(following_a_frame_that_is_published_as_damaged_damages_its_result) {
    Copier stage;
    RingSlot slot = stage.begin(1);
    stage.pass_on();
    slot.publish({.damaged = true});
    stage.expect_damaged();
}

TEST(following_a_cut_frame_damages_a_result_that_is_published_late) {
    Copier stage;
    RingSlot late = stage.output.acquire();
    (void)late.on(stage.stream);
    stage.begin(1);
    stage.reader.try_next().value().wait_on(stage.stream, small_frame);
    (void)stage.output.acquire().on(stage.stream);
    Copier::complete(stage.begin(2));
    stage.pass_on();
    late.publish();
    stage.expect_good(2);
    stage.expect_damaged();
}

TEST(following_goes_on_undamaged_if_a_cut_frame_is_released_after_the_next_is_tied) {
    Copier stage;
    std::optional<Frame> previous;
    stage.begin(1);
    Copier::complete(stage.begin(2));
    for (int number = 0; number < 2; ++number) {
        Frame frame = stage.reader.try_next().value();
        RingSlot slot = stage.output.acquire();
        stage.copy(frame, slot, 0, small_frame);
        previous = std::move(frame);
        slot.publish();
    }
    stage.expect_damaged();
    stage.expect_good(2);
}

TEST(following_goes_on_undamaged_if_the_caller_skips_a_cut_frame) {
    Copier stage;
    for (const bool asks : {false, true}) {
        stage.begin(1);
        {
            Frame frame = stage.reader.try_next().value();
            frame.wait_on(stage.stream, small_frame);
            if (asks) {
                assert_error(GPUBUF_ERROR_INCOMPLETE, "abandoned", [&] { frame.wait(); });
            } else {
                (void)stage.output.acquire().on(stage.stream);
            }
        }
        Copier::complete(stage.begin(3));
        stage.pass_on();
        stage.expect_good(3);
    }
}

TEST(a_following_stream_is_released_by_each_way_that_a_frame_ends) {
    const std::function<void(Copier &)> endings[] = {
        [](Copier &stage) { stage.reader.stop(); },
        [](Copier &stage) { stage.input.end(); },
        [](Copier &stage) { const Reader destroyed = std::move(stage.reader); },
        [](Copier &stage) { const Ring destroyed = std::move(stage.input); },
    };
    for (const auto &end : endings) {
        for (const auto spin : {0ms, 1ms}) {
            Copier stage{spin};
            stage.begin(1).keep_acquired();
            stage.pass_on();
            assert_false(stage.results.try_next(5ms).has_value());
            end(stage);
            stage.expect_damaged();
        }
    }
}

TEST(following_by_upload_waits_for_the_whole_frame) {
    Copier stage;
    Scratch scratch;
    const Buffer copy{small_frame, {.gpu = 0}};
    RingSlot slot = stage.begin(9);
    Frame frame = stage.reader.try_next().value();
    app::launch(stage.stream, {.to = copy.device(),
                               .from = frame.upload(scratch, stage.stream).data(),
                               .size = small_frame});
    std::this_thread::sleep_for(20ms);
    Copier::complete(std::move(slot));
    assert_int_equal(app::finish(stage.stream), 0);
    assert_true(all_are(copy.host<uint8_t>(), 9));
}

TEST(following_refuses_what_cannot_be_made_safe) {
    Copier stage;
    Ring on_device = make_ring(2, device_memory);
    assert_error(GPUBUF_ERROR_UNSUPPORTED, "device memory", [&] { on_device.acquire().begin(); });
    RingSlot tied = stage.input.acquire();
    (void)tied.on(stage.stream);
    assert_error(GPUBUF_ERROR_INVALID, "tied to a stream", [&] { tied.begin(); });
    RingSlot slot = stage.begin(1);
    assert_error(GPUBUF_ERROR_INVALID, "has begun", [&] { (void)slot.on(stage.stream); });

    Frame frame = stage.reader.try_next().value();
    assert_error(GPUBUF_ERROR_INVALID, "at most",
                 [&] { frame.wait_on(stage.stream, small_frame + 1); });
    app::begin_capture(stage.stream);
    assert_error(GPUBUF_ERROR_INVALID, "captured",
                 [&] { frame.wait_on(stage.stream, small_frame); });
    assert_true(app::end_capture(stage.stream));
}

// The bands end inside cache lines, and each frame differs from the slot's last in every byte.
TEST(a_following_kernel_never_reads_a_stale_byte) {
    require_following_kernel();
    constexpr uint32_t size = 20'000;
    constexpr uint32_t band = 333;
    gpubuf_stream stream = stream_on(0);
    Ring ring{raw_format(size), 2, {.gpu = 0}};
    const Buffer copy{size, {.gpu = 0}};
    const Buffer outcome{sizeof(uint32_t), {.gpu = 0}};
    Reader reader = ring.reader(early_on_gpu);
    for (unsigned value = 1; value < 500; ++value) {
        RingSlot slot = ring.acquire();
        slot.begin();
        Frame frame = reader.try_next().value();
        app::follow(stream, frame.progress(stream), size, band, blocks_in_round(value),
                    copy.device(), outcome.device<uint32_t>());
        for (uint32_t done = 0; done < size; done += band) {
            for (const auto end = std::chrono::steady_clock::now() + value % 16 * 1us;
                 std::chrono::steady_clock::now() < end;) {
            }
            const uint32_t end = std::min(done + band, size);
            std::ranges::fill(slot.host<uint8_t>().subspan(done, end - done), uint8_t(value));
            slot.advance(end);
        }
        assert_int_equal(app::finish(stream), 0);
        assert_int_equal(outcome.host<uint32_t>()[0], 1);
        assert_true(all_are(copy.host<uint8_t>(), value));
        slot.publish();
    }
}

TEST(a_following_kernel_visits_each_value_of_a_plane_once) {
    require_following_kernel();
    gpubuf_stream stream = stream_on(0);
    const Buffer outcome{sizeof(uint32_t), {.gpu = 0}};
    for (uint32_t round = 0; round < 30; ++round) {
        const uint32_t width = round % 5 == 0 ? 1024 : 1 + round * 37;
        const uint32_t pitch = 2 * (width + round % 5 * 3);
        const uint32_t rows = round < 27 ? 50 : 20; // of 50
        Ring ring{make_format(fourcc("Y16 "), width, 50, pitch), 2, {.gpu = 0}};
        const Buffer sums{size_t{width} * 50 * sizeof(uint32_t), {.gpu = 0}};
        Reader reader = ring.reader(early_on_gpu);
        {
            RingSlot slot = ring.acquire();
            slot.begin();
            Frame frame = reader.try_next().value();
            app::visit(stream, frame.progress(stream), frame.format().planes[0],
                       blocks_in_round(round), sums.device<uint32_t>(), outcome.device<uint32_t>());
            for (uint32_t i = 0; i < rows * pitch / 2; ++i) {
                slot.host<uint16_t>()[i] = static_cast<uint16_t>(i + 1);
                if (i % 777 == 0) {
                    std::this_thread::sleep_for(10us);
                    slot.advance(2 * i);
                }
            }
            slot.advance(rows * pitch);
        }
        assert_int_equal(app::finish(stream), 0);
        assert_int_equal(outcome.host<uint32_t>()[0], rows == 50 ? 1 : 2);
        for (uint32_t i = 0; i < width * 50; ++i) {
            assert_int_equal(sums.host<uint32_t>()[i],
                             i / width < rows ? i / width * pitch / 2 + i % width + 1 : 0);
        }
    }
}

TEST(following_in_every_way_survives_100_killed_writers) {
    const SocketPath path;
    Copier stage;
    gpubuf_stream kernel_stream = stream_on(0);
    const Buffer outcome{sizeof(uint32_t), {.gpu = 0}};
    std::chrono::duration<double, std::milli> longest{};
    for (unsigned kill = 0; kill < 100; ++kill) {
        const SharedCount shared;
        const Child writer{[&] {
            Ring ring{raw_format(kill % 4 < 2 ? small_frame : page),
                      4}; // both layouts of the words
            ring.share(path);
            ++*shared;
            wait_for_readers(ring, 1);
            RingSlot slot = ring.acquire();
            slot.begin();
            for (;; pause()) {
                slot.advance(2 * kill);
            }
        }};
        shared.wait_for(1);
        Reader reader{path, {.gpu = 0, .spin = kill % 8 < 4 ? 0us : 1us, .early = true}};
        Frame frame = reader.try_next(30s).value();
        RingSlot by_stream = stage.output.acquire();
        stage.copy(frame, by_stream, 0, small_frame);
        by_stream.publish();
        if (app::can_follow()) {
            outcome.host<uint32_t>()[0] = 0;
            RingSlot by_kernel = stage.output.acquire();
            app::follow(kernel_stream, frame.progress(kernel_stream), small_frame, 16,
                        blocks_in_round(kill), by_kernel.on(kernel_stream).data(),
                        outcome.device<uint32_t>());
            by_kernel.publish();
        }
        // In every second round no thread waits, so that it cannot be what cancels the others.
        auto by_thread = std::async(kill % 2 == 0 ? std::launch::async : std::launch::deferred,
                                    [&frame] { frame.wait(small_frame); });
        assert_false(stage.results.try_next(2ms).has_value());

        const auto killed_at = std::chrono::steady_clock::now();
        writer.kill();
        stage.expect_damaged();
        if (app::can_follow()) {
            stage.expect_damaged();
            assert_int_equal(outcome.host<uint32_t>()[0], 2);
        }
        assert_error(GPUBUF_ERROR_INCOMPLETE, "died", [&] { by_thread.get(); });
        longest =
            std::max<decltype(longest)>(longest, std::chrono::steady_clock::now() - killed_at);
    }
    std::printf("# every wait was released within %.1f ms of the kill\n", longest.count());
    std::fflush(stdout);
}
