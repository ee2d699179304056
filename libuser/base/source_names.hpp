// SPDX-License-Identifier: MIT
// Which kind of source a name is for.
#pragma once

#include <string>

#include <strings.h>

namespace gpubuf::impl {

inline bool names_a_genicam_camera(const std::string &name) noexcept {
    return name.starts_with("genicam:") || name.starts_with("gentl:");
}

inline bool names_an_sdp_file(const std::string &name) noexcept {
    return name.size() >= 4 && strcasecmp(&name[name.size() - 4], ".sdp") == 0;
}

} // namespace gpubuf::impl
