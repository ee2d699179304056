// SPDX-License-Identifier: MIT
// Cameras that need no hardware: the pattern, a file, and a source of the test's own.
#include <cmath>
#include <fstream>

#include "frames.hpp"

using namespace gpubuf;
using namespace test;
using namespace std::chrono_literals;

namespace {

// Frame N is 8x4 pixels of 4:2:0, all of the value N.
std::string write_clip(const std::string &path, int frames, const std::string &tail = "") {
    std::ofstream file{path};
    file << "YUV4MPEG2 W8 H4 F25:1 Ip C420jpeg XCOLORRANGE=FULL\n";
    for (int frame = 0; frame < frames; ++frame) {
        file << "FRAME\n" << std::string(48, static_cast<char>(frame));
    }
    file << tail;
    return path;
}

void expect_picture(Reader &reader, int number) {
    const Frame frame = reader.try_next(30s).value();
    assert_true(frame.bytes_used() == 48 && frame.host().plane(2).row(1)[3] == number);
}

struct Dial : Source {
    Ring frames = make_ring();
    std::array<ControlValue, 4> values{int64_t{1}, 0.5, false, "none"};
    std::function<bool()> step = [this] { return publish(frames), true; };
    std::shared_ptr<int> alive;

    Ring &ring() override { return frames; }
    bool produce(int /*stop_fd*/) override { return step(); }

    std::optional<CameraControl> control_after(uint32_t id) override {
        const CameraControl all[] = {{0, 1, -9, 9, 1, 0, 0, GPUBUF_VALUE_INTEGER, "count", 0, 0},
                                     {0, 2, 0, 0, 0, 0, 0, GPUBUF_VALUE_FLOAT, "gain", 0, 2.5},
                                     {0, 3, 0, 1, 1, 0, 0, GPUBUF_VALUE_BOOLEAN, "flip", 0, 0},
                                     {0, 4, 0, 5, 1, 0, 0, GPUBUF_VALUE_STRING, "label", 0, 0}};
        return id < std::size(all) ? std::optional{all[id]} : std::nullopt;
    }

    ControlValue get_control(const CameraControl &control) override {
        return values[control.id - 1];
    }
    void set_control(const CameraControl &control, const ControlValue &value) override {
        assert_int_equal(value.index(), values[control.id - 1].index());
        values[control.id - 1] = value;
    }
};

} // namespace

TEST(a_file_starts_when_a_reader_asks_and_waits_for_the_slowest) {
    const SocketPath path;
    const Camera camera{write_clip(path, 20), {.slots = 4}};
    assert_string_equal(to_string(camera.format()).c_str(), "8x4 YU12");
    assert_true(camera.format().frame_rate.numerator == 25 &&
                video_of(camera.format()).range == Range::full);
    Reader fast = camera.reader();
    std::this_thread::sleep_for(30ms);
    Reader slow = camera.reader();
    assert_int_equal(camera.stats().published, 0);
    for (int number = 0; number < 20; ++number) {
        expect_picture(fast, number);
        if (number == 3) {
            assert_false(fast.try_next(30ms).has_value());
        }
        if (number >= 3) {
            expect_picture(slow, number - 3);
        }
    }
    assert_false(fast.next().has_value());
}

TEST(a_file_pauses_while_it_has_no_reader) {
    const SocketPath path;
    const Camera camera{write_clip(path, 20), {.slots = 2}};
    {
        Reader first = camera.reader();
        expect_picture(first, 0);
        assert_true(eventually([&] { return camera.stats().published == 3; }));
    }
    std::this_thread::sleep_for(30ms);
    Reader second = camera.reader();
    assert_true(is_readable(second.fd(), 30'000)); // polling is asking too
    expect_picture(second, 3);
}

TEST(a_file_waits_for_the_readers_that_it_is_told_of_and_ends_with_every_slot_held) {
    const SocketPath path;
    const Camera camera{write_clip(path, 2), {.slots = 2, .wait_for_readers = 2}};
    Reader first = camera.reader();
    assert_false(first.try_next(30ms).has_value());
    Reader second = camera.reader();
    const std::array held{first.next(), first.next()};
    assert_false(first.next().has_value());
    expect_picture(second, 0);
}

TEST(a_file_that_is_cut_off_is_an_error_after_its_whole_frames) {
    const SocketPath path;
    const Camera camera{write_clip(path + std::string(150, 'x'), 1, "FRAME\nabc")};
    Reader reader = camera.reader();
    expect_picture(reader, 0);
    assert_error(GPUBUF_ERROR_INVALID, "frame 2: cut off after 3 of its 48 bytes",
                 [&] { (void)reader.next(); });
}

TEST(a_pipe_gives_rows_as_they_come_and_does_not_hold_up_the_end) {
    std::array<int, 2> ends{};
    assert_return_code(pipe(ends.data()), errno);
    const std::string start = "YUV4MPEG2 W8 H4 Cmono\nFRAME\n" + std::string(20, 'a');
    assert_int_equal(write(ends[1], start.data(), start.size()), start.size());
    std::optional<Camera> camera{std::in_place, "/proc/self/fd/" + std::to_string(ends[0]),
                                 CameraOptions{.band_rows = 1}};
    Reader reader = camera->reader({.early = true});
    auto frame = reader.next();
    frame->wait(16);
    assert_int_equal(frame->arrived(), 16);
    camera->end();
    camera.reset();
    assert_error(GPUBUF_ERROR_INCOMPLETE, "abandoned", [&] { frame->wait(); });
    assert_false(reader.next().has_value());
}

TEST(the_pattern_is_live_only_with_a_frame_rate) {
    const Camera still{"pattern:70x50", {.frames = 3}};
    const Camera live{"pattern", {.width = 70, .height = 50, .frame_rate = {500, 1}}};
    const Reader stopped = live.reader();
    assert_true(eventually([&] { return stopped.stats().dropped > 10; }));
    assert_true(live.stats().lost_to_stall == 0 && (live.report().flags & GPUBUF_REPORT_LIVE) != 0);

    Reader reader = still.reader();
    for (unsigned time = 0; time < 3; ++time) {
        const Frame frame = reader.next().value();
        assert_int_equal(frame.host().plane(0).row(10)[60], (time == 2 ? 128 : 0) + 8);
    }
    assert_false(reader.next().has_value());
}

TEST(a_source_refuses_what_it_cannot_give) {
    const SocketPath path;
    const auto refused = [](gpubuf_status code, const char *cause, const std::string &source,
                            const CameraOptions &options = {}) {
        assert_error(code, cause, [&] { Camera(source, options); });
    };
    refused(GPUBUF_ERROR_NO_DEVICE, "no such camera or file", path);
    refused(GPUBUF_ERROR_INVALID, "must be WxH", "pattern:64");
    refused(GPUBUF_ERROR_INVALID, "must be WxH", "pattern", {.width = 16385});
    refused(GPUBUF_ERROR_UNSUPPORTED, "only 8x8 GREY", "pattern:8x8", {.fourcc = fourcc("NV12")});
    refused(GPUBUF_ERROR_UNSUPPORTED, "only a V4L2", "pattern", {.transport = Transport::mmap});
    refused(GPUBUF_ERROR_INVALID, "at most 32", "pattern:8x8", {.wait_for_readers = 33});
    refused(GPUBUF_ERROR_UNSUPPORTED, "only 8x4 YU12", write_clip(path, 1), {.width = 16});
    refused(GPUBUF_ERROR_UNSUPPORTED, "no frame_rate", path, {.frame_rate = {30, 1}});
    refused(GPUBUF_ERROR_UNSUPPORTED, "not a YUV4MPEG2", "/proc/self/exe");
    assert_error(GPUBUF_ERROR_UNSUPPORTED, "no control named",
                 [] { Camera{"pattern:8x8"}.set_control("gain", 1.5); });
}

TEST(a_source_of_ones_own_runs_fails_and_is_destroyed) {
    const auto token = std::make_shared<int>();
    auto dial = std::make_unique<Dial>();
    dial->alive = token;
    dial->name = "dial";
    dial->step = [&ring = dial->frames] {
        if (ring.stats().published == 2) {
            throw Error{GPUBUF_ERROR_NO_DEVICE, "unplugged"};
        }
        return publish(ring), true;
    };
    std::optional<Camera> camera{std::move(dial)};
    Reader reader = camera->reader();
    expect(reader, 0);
    expect(reader, 1);
    assert_error(GPUBUF_ERROR_NO_DEVICE, "\"dial\": unplugged", [&] { (void)reader.next(); });
    in_child([&] { camera.reset(); });
    camera.reset();
    assert_int_equal(token.use_count(), 1);
}

TEST(controls_take_integers_floats_booleans_and_strings) {
    Camera camera{std::make_unique<Dial>()};
    assert_int_equal(camera.controls().size(), 4);
    camera.set_control("count", -3.0);
    camera.set_control("gain", size_t{2});
    assert_true(camera.get_control("count") == -3 && camera.get_control("gain") == 2);
    camera.set_control("gain", 1.25F);
    camera.set_control("flip", true);
    camera.set_control("label", "left");
    assert_true(camera.get_control<double>("gain") == 1.25 && camera.get_control<bool>("flip"));
    assert_true(camera.get_control<ControlValue>("flip") == ControlValue{true});
    assert_string_equal(camera.get_control<std::string>("label").c_str(), "left");

    const auto refused = [&](const char *name, const auto &value, const char *cause) {
        assert_error(GPUBUF_ERROR_INVALID, cause, [&] { camera.set_control(name, value); });
    };
    refused("count", 1.5, "must be an integer, and 1.5 is not");
    refused("count", 1e300, "must be an integer");
    refused("count", 10, "range is -9 to 9");
    refused("gain", 2.6, "range is 0 to 2.5");
    refused("gain", std::nan(""), "range is 0 to 2.5");
    refused("gain", "high", "must be a float");
    refused("flip", 2, "range is 0 to 1");
    refused("label", 1, "must be a string");
    refused("label", "too long", "length is 0 to 5");
    refused("label", std::string("a\0b", 3), "no NUL");
    assert_error(GPUBUF_ERROR_INVALID, "integer", [&] { (void)camera.get_control("gain"); });
    assert_error(GPUBUF_ERROR_INVALID, "type", [&] { (void)camera.get_control<double>("label"); });
}
