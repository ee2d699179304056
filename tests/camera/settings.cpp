// SPDX-License-Identifier: MIT
// What a camera keeps, what it is asked for, and its controls.
#include "driver.hpp"

using namespace gpubuf;
using namespace test;

namespace {

void set_rate(int fd, uint32_t rate) {
    v4l2_streamparm parameters{V4L2_BUF_TYPE_VIDEO_CAPTURE, {}};
    parameters.parm.capture.timeperframe = {1, rate};
    assert_int_equal(try_ioctl(fd, VIDIOC_S_PARM, &parameters), 0);
}

uint32_t rate_of(const Camera &camera) {
    return camera.format().frame_rate.numerator / camera.format().frame_rate.denominator;
}

// vivid's own first size differs between kernels.
std::string load_vivid_at_640x360() {
    std::string node = load_vivid();
    set_pixels(node, [](v4l2_pix_format &pixels) {
        pixels.width = 640;
        pixels.height = 360;
        pixels.bytesperline = 0;
    });
    return node;
}

} // namespace

TEST(a_pitch_is_kept_while_it_applies_and_can_be_asked_for) {
    const std::string node = load_vivid_at_640x360();
    set_pixels(node, [](v4l2_pix_format &pixels) { pixels.bytesperline = 1536; });
    const auto pitch = [&](const CameraOptions &options, size_t plane = 0) {
        return Camera{node, options}.format().planes[plane].pitch;
    };
    assert_int_equal(pitch({.width = 640, .height = 360, .fourcc = fourcc("YUYV")}), 1536);
    assert_int_equal(pitch({.height = 480}), 1536);
    assert_int_equal(pitch({.pitch = 2048}), 2048);
    assert_int_equal(pitch({.fourcc = fourcc("GREY")}), 640);

    load_vivid("multiplanar=2");
    assert_int_equal(
        pitch({.width = 640, .height = 360, .fourcc = fourcc("YM12"), .pitch = 768}, 2), 384);
    assert_int_equal(pitch({.width = 640, .fourcc = fourcc("YM12")}), 768);
}

TEST(the_frame_rate_survives_a_driver_that_resets_it_with_the_format) {
    const std::string node = load_vivid_at_640x360();
    set_rate(Fd{node, O_RDWR}, 25);
    after_ioctl = [](int fd, unsigned request, void *) {
        if (request == VIDIOC_S_FMT) {
            set_rate(fd, 5);
        }
    };
    assert_int_equal(rate_of(Camera{node, {.fourcc = fourcc("GREY")}}), 25);
    assert_error(GPUBUF_ERROR_UNSUPPORTED, "MJPG",
                 [&] { Camera(node, {.width = 320, .height = 180, .fourcc = fourcc("MJPG")}); });
    const Camera after{node};
    assert_true(rate_of(after) == 25 && after.format().width == 640 &&
                after.format().fourcc == fourcc("GREY"));
}

TEST(restore_sets_the_camera_back) {
    const std::string node = load_vivid_at_640x360();
    set_rate(Fd{node, O_RDWR}, 25);
    for (const Transport transport : {Transport::dmabuf, Transport::mmap}) {
        const CameraOptions options{.width = 320,
                                    .height = 180,
                                    .fourcc = fourcc("Y16 "),
                                    .frame_rate = {10, 1},
                                    .transport = transport,
                                    .restore = true};
        assert_int_equal(rate_of(Camera{node, options}), 10);
        const Camera after{node};
        assert_true(rate_of(after) == 25 && after.format().width == 640 &&
                    after.format().fourcc == fourcc("YUYV"));
    }
}

TEST(controls_are_listed_read_and_set_while_capturing) {
    const std::string node = load_vivid();
    Camera camera{node};
    const auto controls = camera.controls();
    const auto gain = std::ranges::find(controls, "gain", [](const CameraControl &control) {
        return std::string_view{control.name};
    });
    assert_true(gain != controls.end() && gain->maximum == 255 &&
                gain->flags == GPUBUF_CONTROL_INACTIVE);

    camera.set_control("gain_automatic", 0);
    camera.set_control("gain", 42);
    assert_int_equal(call(node, VIDIOC_G_CTRL, v4l2_control{V4L2_CID_GAIN, 0}).value, 42);
    for (const auto &[name, value] : {std::pair<const char *, int64_t>{"hue", -100},
                                      {"integer_64_bits", INT64_MIN},
                                      {"bitmask", 0x80002000}}) {
        camera.set_control(name, value);
        assert_int_equal(camera.get_control(name), value);
    }
    assert_error(GPUBUF_ERROR_INVALID, "0 to 255", [&] { camera.set_control("gain", 256); });
    assert_error(GPUBUF_ERROR_INVALID, "refuses", [&] { camera.set_control("menu", 2); });
    assert_error(GPUBUF_ERROR_PERMISSION, "write-only",
                 [&] { (void)camera.get_control("button"); });
    camera.set_control("string", "abc");
    assert_string_equal(camera.get_control<std::string>("string").c_str(), "abc");
    assert_true(camera.get_control<ControlValue>("gain_automatic") == ControlValue{false});
    assert_error(GPUBUF_ERROR_UNSUPPORTED, "\"u32_1_element_array\"",
                 [&] { (void)camera.get_control("u32_1_element_array"); });
}

TEST(a_module_of_another_version_is_refused_with_the_side_to_upgrade) {
    const auto refused = [](const char *cause,
                            const std::function<void(gpubuf_ioc_query &)> &edit) {
        after_ioctl = [&edit](int, unsigned request, void *argument) {
            if (request == GPUBUF_IOC_QUERY) {
                edit(*static_cast<gpubuf_ioc_query *>(argument));
            }
        };
        assert_error(GPUBUF_ERROR_PROTOCOL, cause, [] { Buffer(MiB, {.contiguous = true}); });
        assert_contains(Buffer{MiB}.info().fallback_reason, cause);
    };
    refused("upgrade the library", [](gpubuf_ioc_query &state) { ++state.abi_version; });
    refused("upgrade the module",
            [](gpubuf_ioc_query &state) { state.features &= ~uint64_t{GPUBUF_FEATURE_IMPORT}; });
}
