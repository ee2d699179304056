// SPDX-License-Identifier: MIT
#include "capture/controls.hpp"

#include "base/error.hpp"

#include <cstring>

namespace gpubuf::impl {
namespace {

// "White Balance, Automatic" is white_balance_automatic.
std::string name_of(const v4l2_query_ext_ctrl &control) {
    std::string name;
    bool between_words = false;
    for (char letter : std::string_view{control.name, strnlen(control.name, sizeof control.name)}) {
        letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
        if ((letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9')) {
            name += std::exchange(between_words, false) ? "_" : "";
            name += letter;
        } else {
            between_words = !name.empty();
        }
    }
    return name;
}

std::optional<v4l2_query_ext_ctrl> query_after(const V4l2Device &device, uint32_t id) {
    v4l2_query_ext_ctrl control{};
    control.id = id;
    do {
        control.id |= V4L2_CTRL_FLAG_NEXT_CTRL;
        const int error = device.attempt(VIDIOC_QUERY_EXT_CTRL, &control);
        if (error == EINVAL || error == ENOTTY) {
            return std::nullopt;
        }
        if (error != 0) {
            fail_camera(error, "cannot list the camera's controls");
        }
    } while ((control.flags & (V4L2_CTRL_FLAG_DISABLED | V4L2_CTRL_FLAG_HAS_PAYLOAD)) != 0 ||
             control.type == V4L2_CTRL_TYPE_CTRL_CLASS);
    return control;
}

v4l2_query_ext_ctrl find_control(const V4l2Device &device, std::string_view name) {
    for (auto control = query_after(device, 0); control;
         control = query_after(device, control->id)) {
        if (name_of(*control) == name) {
            return *control;
        }
    }
    fail(GPUBUF_ERROR_UNSUPPORTED, "the camera has no control named ", quote(name),
         "; see its controls(), or v4l2-ctl --list-ctrls");
}

// Gets or sets the control, and returns its value.
int64_t exchange(const V4l2Device &device, bool set, const v4l2_query_ext_ctrl &control,
                 int64_t value) {
    const bool wide = control.type == V4L2_CTRL_TYPE_INTEGER64;
    v4l2_ext_control one{};
    one.id = control.id;
    if (wide) {
        one.value64 = value;
    } else {
        one.value = static_cast<int32_t>(value);
    }
    v4l2_ext_controls all{};
    all.which = V4L2_CTRL_WHICH_CUR_VAL;
    all.count = 1;
    all.controls = &one;

    if (const int error = device.attempt(set ? VIDIOC_S_EXT_CTRLS : VIDIOC_G_EXT_CTRLS, &all)) {
        const std::string what = concat("cannot ", set ? "set " : "get ", name_of(control));
        if (error == EACCES) {
            fail(GPUBUF_ERROR_PERMISSION, what,
                 set ? ": it is read-only, or an automatic mode is on" : ": it is write-only");
        }
        if (error == EBUSY) {
            fail(GPUBUF_ERROR_BUSY, what, " while the camera is capturing");
        }
        if (set && (error == EINVAL || error == ERANGE)) {
            fail(GPUBUF_ERROR_INVALID, what, " to ", value, ": the driver refuses that value");
        }
        fail_camera(error, what);
    }
    if (control.type == V4L2_CTRL_TYPE_BITMASK) {
        return static_cast<uint32_t>(one.value);
    }
    return wide ? one.value64 : one.value;
}

} // namespace

gpubuf_control control_after(const V4l2Device &device, uint32_t id) {
    gpubuf_control control{};
    if (const auto found = query_after(device, id)) {
        control.id = found->id;
        control.minimum = found->minimum;
        control.maximum = found->maximum;
        control.step = static_cast<int64_t>(found->step);
        control.default_value = found->default_value;
        control.flags =
            ((found->flags & V4L2_CTRL_FLAG_READ_ONLY) != 0 ? GPUBUF_CONTROL_READ_ONLY : 0) |
            ((found->flags & V4L2_CTRL_FLAG_INACTIVE) != 0 ? GPUBUF_CONTROL_INACTIVE : 0);
        name_of(*found).copy(control.name, sizeof control.name - 1);
    }
    return control;
}

int64_t get_control(const V4l2Device &device, std::string_view name) {
    return exchange(device, false, find_control(device, name), 0);
}

// The driver would quietly clamp the value. Any value presses a button.
void set_control(const V4l2Device &device, std::string_view name, int64_t value) {
    const v4l2_query_ext_ctrl control = find_control(device, name);
    if (control.type != V4L2_CTRL_TYPE_BUTTON &&
        (value < control.minimum || value > control.maximum)) {
        fail(GPUBUF_ERROR_INVALID, "cannot set ", name, " to ", value, ": its range is ",
             control.minimum, " to ", control.maximum);
    }
    exchange(device, true, control, value);
}

} // namespace gpubuf::impl
