// SPDX-License-Identifier: MIT
#include <linux/videodev2.h>

#include "vivid.hpp"

namespace test {

std::string load_vivid(const std::string &parameters) {
    constexpr int no_text = 2; // the text shows a counter
    modprobe("-r vivid");
    modprobe("vivid n_devs=1 node_types=1 " + parameters);
    set_control(Fd{"/dev/video0", O_RDWR}, "OSD Text Mode", no_text);
    return "/dev/video0";
}

void set_control(int camera, const std::string &name, int value) {
    v4l2_queryctrl found{};
    do {
        found.id |= V4L2_CTRL_FLAG_NEXT_CTRL;
        assert_int_equal(try_ioctl(camera, VIDIOC_QUERYCTRL, &found), 0);
    } while (name != reinterpret_cast<const char *>(found.name));
    v4l2_control control{found.id, value};
    assert_int_equal(try_ioctl(camera, VIDIOC_S_CTRL, &control), 0);
}

} // namespace test
