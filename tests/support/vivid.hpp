// SPDX-License-Identifier: MIT
// The kernel's virtual camera, for the guest.
#pragma once

#include "machine.hpp"

namespace test {

/// Loads vivid afresh with one capture node, whose frames are then all the same. Returns its path.
std::string load_vivid(const std::string &parameters = "");

/// By the name that vivid gives it. Any value presses a button.
void set_control(int camera, const std::string &name, int value);

} // namespace test
