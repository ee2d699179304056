// SPDX-License-Identifier: MIT
// Joining a ring, in its writer's process or through its socket.
#pragma once

#include "ring/subscription.hpp"

#include <string>

namespace gpubuf::impl {

Subscription join_here(const std::shared_ptr<Writer> &writer, const gpubuf_reader_options &options);
Subscription join_shared(const std::string &path, const gpubuf_reader_options &options);

} // namespace gpubuf::impl
