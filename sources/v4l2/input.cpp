// SPDX-License-Identifier: MIT
#include "v4l2/input.hpp"

namespace gpubuf::sources {
namespace {

std::string timings_text(const v4l2_bt_timings &timings) {
    return concat(uint32_t{timings.width}, "x", uint32_t{timings.height},
                  timings.interlaced != 0 ? "i" : "p");
}

// Returns false if the receiver has no stable signal.
bool check_timings(const V4l2Device &device) {
    v4l2_dv_timings set{};
    v4l2_dv_timings sensed{};
    const int error = device.attempt(VIDIOC_QUERY_DV_TIMINGS, &sensed);
    if (error == 0 && device.attempt(VIDIOC_G_DV_TIMINGS, &set) == 0 &&
        timings_text(sensed.bt) != timings_text(set.bt)) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "its source sends ", timings_text(sensed.bt),
             ", but it is set to ", timings_text(set.bt),
             "; run v4l2-ctl --set-dv-bt-timings query, and open it again");
    }
    return error != ENOLINK && error != ENOLCK && error != ERANGE;
}

void check_standard(const V4l2Device &device) {
    v4l2_std_id set = 0;
    v4l2_std_id sensed = 0;
    if (device.attempt(VIDIOC_QUERYSTD, &sensed) == 0 && device.attempt(VIDIOC_G_STD, &set) == 0 &&
        sensed != V4L2_STD_UNKNOWN && set != V4L2_STD_UNKNOWN &&
        (sensed & ((set & V4L2_STD_525_60) != 0 ? V4L2_STD_525_60 : V4L2_STD_625_50)) == 0) {
        fail(GPUBUF_ERROR_UNSUPPORTED,
             "its source has another video standard than it is set to; see v4l2-ctl "
             "--get-detected-standard and --set-standard, and open it again");
    }
}

} // namespace

// Most cameras have no such event, and no status but "fine".
CameraInput::CameraInput(const V4l2Device &device) : device_{device} {
    v4l2_event_subscription subscription{};
    subscription.type = V4L2_EVENT_SOURCE_CHANGE;
    device_.attempt(VIDIOC_G_INPUT, &subscription.id);
    device_.attempt(VIDIOC_SUBSCRIBE_EVENT, &subscription);
    had_signal_ = has_signal();
}

bool CameraInput::has_signal() const {
    constexpr uint32_t faults =
        V4L2_IN_ST_NO_POWER | V4L2_IN_ST_NO_SIGNAL | V4L2_IN_ST_NO_H_LOCK | V4L2_IN_ST_NO_SYNC;
    v4l2_input input{};
    if (device_.attempt(VIDIOC_G_INPUT, &input.index) != 0 ||
        device_.attempt(VIDIOC_ENUMINPUT, &input) != 0) {
        return true;
    }
    if ((input.status & faults) != 0) {
        return false;
    }
    return (input.capabilities & V4L2_IN_CAP_DV_TIMINGS) == 0 || check_timings(device_);
}

// Sensing the standard can disturb a decoder, so it is done only when the driver reports a change.
void CameraInput::read_events(size_t queued) {
    for (v4l2_event event{}; device_.attempt(VIDIOC_DQEVENT, &event) == 0;) {
        doubtful_frames_ = queued;
        had_signal_ = has_signal();
        if (had_signal_) {
            check_standard(device_);
        }
    }
}

// A signal that is missing is looked for at each frame, since its return may bring no event.
bool CameraInput::next_frame_is_sound() {
    const bool sound = had_signal_ && doubtful_frames_ == 0;
    doubtful_frames_ -= doubtful_frames_ != 0 ? 1 : 0;
    had_signal_ = had_signal_ || has_signal();
    return sound;
}

} // namespace gpubuf::sources
