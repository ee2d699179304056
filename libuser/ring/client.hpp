// SPDX-License-Identifier: MIT
// Joining a ring that another process shares.
#pragma once

#include "ring/subscription.hpp"

#include <string>

namespace gpubuf::impl {

Subscription join_shared(const std::string &path, const gpubuf_reader_options &options);

} // namespace gpubuf::impl
