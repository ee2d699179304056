// SPDX-License-Identifier: MIT
// A GenICam camera's size, pixel format and frame rate, by the standard names of their features.
#pragma once

#include "genicam/features.hpp"

namespace gpubuf::sources::genicam {

/// Features and the values that they had, oldest change first.
using Changes = std::vector<std::pair<std::string, ControlValue>>;

/// Adds what it changes to `changes`, even if it then fails.
void set_mode(Features &features, const Request &request, Changes &changes);

/// For after other features, such as the exposure or binning, may have moved the limits.
void set_mode_again(Features &features, const Request &request, Changes &changes);

/// What the camera is set to. Its frame_size is that of the picture alone.
Format format_of(Features &features);

/// Whether setting this feature could change that.
bool changes_the_format(std::string_view feature);

} // namespace gpubuf::sources::genicam
