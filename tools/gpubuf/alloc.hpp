// SPDX-License-Identifier: MIT
// `gpubuf alloc`: try one request, and give the memory back.
#pragma once

#include <gpubuf/gpubuf.hpp>

#include <optional>

namespace tool {

struct Allocation {
    size_t size;
    gpubuf::MemoryOptions options;
    gpubuf::BufferInfo info;
    double seconds;
    std::optional<uint64_t> phys_addr{}; // of the first byte, where the caller may know it
};

Allocation allocate(size_t size, const gpubuf::MemoryOptions &options);

void print_text(const Allocation &allocation);

} // namespace tool
