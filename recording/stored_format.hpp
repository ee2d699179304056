// SPDX-License-Identifier: MIT
// A ring's format, as an MCAP channel's metadata.
#pragma once

#include "recording/mcap.hpp"

#include <gpubuf/gpubuf.hpp>

namespace gpubuf::recording {

void store_format(const gpubuf::Format &format, Channel &channel);

/// Nothing for a channel that gpubuf did not write. Throws Malformed.
std::optional<gpubuf::Format> stored_format(const Channel &channel);

} // namespace gpubuf::recording
