// SPDX-License-Identifier: MIT
// A camera's controls, by the names that v4l2-ctl gives them.
#pragma once

#include "v4l2/device.hpp"

namespace gpubuf::sources {

std::optional<CameraControl> control_after(const V4l2Device &device, uint32_t id);

/// Sets the control if there is a value, and gives its value.
ControlValue exchange_control(const V4l2Device &device, uint32_t id, const ControlValue *value);

} // namespace gpubuf::sources
