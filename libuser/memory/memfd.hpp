// SPDX-License-Identifier: MIT
// The backends that need no module: hugetlb, thp and pages.
#pragma once

#include "memory/memory.hpp"

namespace gpubuf::impl {

/// A failure's message gives the cause and the cure, but does not repeat the request.
Memory allocate_memfd(gpubuf_backend backend, const Request &request);

/// An empty memfd of `size` bytes that cannot be resized, so that no holder can cause a SIGBUS.
Fd make_memfd(const std::string &label, size_t size, unsigned flags = 0);

} // namespace gpubuf::impl
