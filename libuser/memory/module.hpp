// SPDX-License-Identifier: MIT
// The backend on /dev/gpubuf.
#pragma once

#include "memory/memory.hpp"

namespace gpubuf::impl {

/// A failure's message gives the cause and the cure, but does not repeat the request.
Memory allocate_module(const Request &request);

uint64_t phys_addr(const Memory &memory, size_t offset);

} // namespace gpubuf::impl
