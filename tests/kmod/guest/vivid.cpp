// SPDX-License-Identifier: MIT
// V4L2 USERPTR capture, from the kernel's virtual camera.
#include <cstring>

#include <linux/videodev2.h>

#include "machine.hpp"

using namespace test;

namespace {

constexpr uint32_t width = 1920, height = 1080, frame_size = width * height * 4;

// The text shows a counter. Without it, every frame is the same.
void turn_off_text(int camera) {
    v4l2_queryctrl found{};
    do {
        found.id |= V4L2_CTRL_FLAG_NEXT_CTRL;
        assert_int_equal(try_ioctl(camera, VIDIOC_QUERYCTRL, &found), 0);
    } while (std::strcmp(reinterpret_cast<const char *>(found.name), "OSD Text Mode") != 0);
    v4l2_control none{found.id, found.maximum};
    assert_int_equal(try_ioctl(camera, VIDIOC_S_CTRL, &none), 0);
}

// The camera keeps `frame` pinned until it is closed.
Fd capture_into(Bytes frame) {
    modprobe("vivid n_devs=1 node_types=1");
    Fd camera{"/dev/video0", O_RDWR};
    turn_off_text(camera);

    v4l2_format format{};
    format.type = V4L2_BUF_TYPE_VIDEO_CAPTURE;
    format.fmt.pix.width = width;
    format.fmt.pix.height = height;
    format.fmt.pix.pixelformat = V4L2_PIX_FMT_XBGR32;
    assert_int_equal(try_ioctl(camera, VIDIOC_S_FMT, &format), 0);
    assert_int_equal(format.fmt.pix.sizeimage, frame_size);

    v4l2_requestbuffers queue{};
    queue.count = 1;
    queue.type = format.type;
    queue.memory = V4L2_MEMORY_USERPTR;
    assert_int_equal(try_ioctl(camera, VIDIOC_REQBUFS, &queue), 0);

    // The driver starts only once it has as many buffers as it asked for. All are this frame.
    v4l2_buffer buffer{};
    for (uint32_t index = 0; index < queue.count; ++index) {
        buffer = {};
        buffer.index = index;
        buffer.type = queue.type;
        buffer.memory = queue.memory;
        buffer.m.userptr = reinterpret_cast<uintptr_t>(frame.data());
        buffer.length = frame_size;
        assert_int_equal(try_ioctl(camera, VIDIOC_QBUF, &buffer), 0);
    }
    assert_int_equal(try_ioctl(camera, VIDIOC_STREAMON, &queue.type), 0);
    assert_int_equal(try_ioctl(camera, VIDIOC_DQBUF, &buffer), 0);
    assert_int_equal(buffer.flags & V4L2_BUF_FLAG_ERROR, 0);
    assert_int_equal(buffer.bytesused, frame_size);
    return camera;
}

} // namespace

TEST(v4l2_captures_the_same_pixels_as_into_ordinary_memory) {
    const Mapping expected{frame_size}, frame{open_device(), frame_size};
    capture_into(expected);
    capture_into(frame);
    assert_false(is_zero(expected.last(page)));
    assert_int_equal(std::memcmp(frame.data(), expected.data(), frame_size), 0);
}

TEST(v4l2_keeps_a_closed_buffer_lingering) {
    const Usage usage;
    Fd camera = capture_into(Mapping{open_device(), frame_size});
    assert_int_equal(usage.lingering(), frame_size);
    camera.close();
    assert_true(usage.returns_to_zero());
}
