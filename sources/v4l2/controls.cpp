// SPDX-License-Identifier: MIT
#include "v4l2/controls.hpp"

#include <cstring>

namespace gpubuf::sources {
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

bool has_plain_value(const v4l2_query_ext_ctrl &control) {
    const bool is_text = control.type == V4L2_CTRL_TYPE_STRING && control.nr_of_dims == 0;
    return (control.flags & V4L2_CTRL_FLAG_DISABLED) == 0 &&
           control.type != V4L2_CTRL_TYPE_CTRL_CLASS &&
           ((control.flags & V4L2_CTRL_FLAG_HAS_PAYLOAD) == 0 || is_text);
}

[[noreturn]] void fail_control(int error, bool set, const std::string &name) {
    const std::string what = concat("cannot ", set ? "set " : "get ", name);
    if (error == EACCES) {
        fail(GPUBUF_ERROR_PERMISSION, what,
             set ? ": it is read-only, or an automatic mode is on" : ": it is write-only");
    }
    if (error == EBUSY) {
        fail(GPUBUF_ERROR_BUSY, what, " while the camera is capturing");
    }
    if (set && (error == EINVAL || error == ERANGE)) {
        fail(GPUBUF_ERROR_INVALID, what, ": the driver refuses that value");
    }
    fail_camera(error, what);
}

} // namespace

std::optional<CameraControl> control_after(const V4l2Device &device, uint32_t id) {
    v4l2_query_ext_ctrl found{};
    found.id = id;
    do {
        found.id |= V4L2_CTRL_FLAG_NEXT_CTRL | V4L2_CTRL_FLAG_NEXT_COMPOUND;
        const int error = device.attempt(VIDIOC_QUERY_EXT_CTRL, &found);
        if (error == EINVAL || error == ENOTTY) {
            return std::nullopt;
        }
        if (error != 0) {
            fail_camera(error, "cannot list the camera's controls");
        }
    } while (!has_plain_value(found));

    CameraControl control{};
    control.id = found.id;
    control.minimum = found.minimum;
    control.maximum = found.maximum;
    control.step = static_cast<int64_t>(found.step);
    control.default_value = found.default_value;
    control.flags = ((found.flags & V4L2_CTRL_FLAG_READ_ONLY) != 0 ? GPUBUF_CONTROL_READ_ONLY : 0) |
                    ((found.flags & V4L2_CTRL_FLAG_INACTIVE) != 0 ? GPUBUF_CONTROL_INACTIVE : 0) |
                    (found.type == V4L2_CTRL_TYPE_BUTTON ? GPUBUF_CONTROL_BUTTON : 0);
    control.type = found.type == V4L2_CTRL_TYPE_STRING    ? GPUBUF_VALUE_STRING
                   : found.type == V4L2_CTRL_TYPE_BOOLEAN ? GPUBUF_VALUE_BOOLEAN
                                                          : GPUBUF_VALUE_INTEGER;
    name_of(found).copy(control.name, sizeof control.name - 1);
    return control;
}

ControlValue exchange_control(const V4l2Device &device, uint32_t id, const ControlValue *value) {
    v4l2_query_ext_ctrl control{};
    control.id = id;
    device.call(VIDIOC_QUERY_EXT_CTRL, &control, "cannot find the control");
    const gpubuf_value wanted = value != nullptr ? detail::to_c(*value) : gpubuf_value{};

    v4l2_ext_control one{};
    std::string text = wanted.text;
    one.id = id;
    if (control.type == V4L2_CTRL_TYPE_STRING) {
        text.resize(one.size = control.elem_size);
        one.string = text.data();
    } else if (control.type == V4L2_CTRL_TYPE_INTEGER64) {
        one.value64 = wanted.integer;
    } else {
        one.value = static_cast<int32_t>(wanted.integer);
    }
    v4l2_ext_controls all{};
    all.which = V4L2_CTRL_WHICH_CUR_VAL;
    all.count = 1;
    all.controls = &one;
    if (const int error =
            device.attempt(value != nullptr ? VIDIOC_S_EXT_CTRLS : VIDIOC_G_EXT_CTRLS, &all)) {
        fail_control(error, value != nullptr, name_of(control));
    }

    if (control.type == V4L2_CTRL_TYPE_STRING) {
        return std::string{text.c_str()};
    }
    return control.type == V4L2_CTRL_TYPE_INTEGER64 ? int64_t{one.value64}
           : control.type == V4L2_CTRL_TYPE_BITMASK ? int64_t{static_cast<uint32_t>(one.value)}
                                                    : int64_t{one.value};
}

} // namespace gpubuf::sources
