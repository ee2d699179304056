// SPDX-License-Identifier: MIT
// A camera's controls, by the names that v4l2-ctl gives them.
#pragma once

#include "capture/v4l2.hpp"

namespace gpubuf::impl {

/// All zeros after the last one.
gpubuf_control control_after(const V4l2Device &device, uint32_t id);

int64_t get_control(const V4l2Device &device, std::string_view name);
void set_control(const V4l2Device &device, std::string_view name, int64_t value);

} // namespace gpubuf::impl
