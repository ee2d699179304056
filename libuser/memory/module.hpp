// SPDX-License-Identifier: MIT
// The backend on /dev/gpubuf.
#pragma once

#include "memory/memory.hpp"

#include <gpubuf/uapi.h>

namespace gpubuf::impl {

Fd open_module();
gpubuf_ioc_query query(const Fd &device);

/// A failure's message gives the cause and the cure, but does not repeat the request.
Memory allocate_module(const Request &request);

/// Throws, saying that the buffer "has no `what`", unless the memory is the module's.
void require_module(const Memory &memory, const char *what);

uint64_t phys_addr(const Memory &memory, size_t offset);

} // namespace gpubuf::impl
