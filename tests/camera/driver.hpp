// SPDX-License-Identifier: MIT
// Setting vivid up without gpubuf, and making it behave as other drivers do.
#pragma once

#include <functional>

#include <linux/videodev2.h>

#include "frames.hpp"
#include "vivid.hpp"

namespace test {

enum VividInput : uint32_t { s_video = 2, hdmi = 3 };

/// Sees each ioctl of this process after it has succeeded, on the thread that made it. Set it only
/// while no camera exists.
inline std::function<void(int fd, unsigned request, void *argument)> after_ioctl;

template <class T> T call(const std::string &node, unsigned long request, T argument) {
    assert_int_equal(try_ioctl(Fd{node, O_RDWR}, request, &argument), 0);
    return argument;
}

inline v4l2_pix_format pixels_of(const std::string &node) {
    return call(node, VIDIOC_G_FMT, v4l2_format{V4L2_BUF_TYPE_VIDEO_CAPTURE, {}}).fmt.pix;
}

inline void set_pixels(const std::string &node,
                       const std::function<void(v4l2_pix_format &)> &edit) {
    v4l2_format format{V4L2_BUF_TYPE_VIDEO_CAPTURE, {.pix = pixels_of(node)}};
    edit(format.fmt.pix);
    call(node, VIDIOC_S_FMT, format);
}

/// Reads until a frame meets `condition`.
template <class Condition> void read_until(gpubuf::Reader &reader, Condition condition) {
    for (int frames = 0; !condition(reader.next().value()); ++frames) {
        assert_true(frames < 500);
    }
}

} // namespace test
