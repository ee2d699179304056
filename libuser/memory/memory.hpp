// SPDX-License-Identifier: MIT
// Zeroed, mapped memory from the best backend that can serve a request.
#pragma once

#include "base/fd.hpp"
#include "cuda/device_memory.hpp"
#include "memory/budget.hpp"
#include "os/mapping.hpp"

#include <gpubuf/gpubuf.h>

#include <string>

namespace gpubuf::impl {

struct Request {
    size_t segment_size = 0; // whole pages
    size_t segment_count = 1;
    gpubuf_backend backend = GPUBUF_BACKEND_AUTO;
    bool contiguous = false;
    int gpu = 0; // for device memory
    int node = GPUBUF_ANY_NODE;
    bool strict_node = false;
    uint64_t alignment = 0;
    uint64_t max_phys_addr = 0;
    std::string label{};

    [[nodiscard]] size_t size() const { return multiply(segment_size, segment_count); }
};

struct Memory {
    gpubuf_backend backend = GPUBUF_BACKEND_FOREIGN;
    Charge charge{};
    Fd fd{};
    Mapping mapping{};
    std::unique_ptr<cuda::DeviceMemory> on_device{}; // in place of the fd and the mapping
    size_t segment_size = 0;
    size_t segment_count = 1;
    int node = GPUBUF_ANY_NODE;
    uint64_t id = 0;
    bool borrowed = false; // another process's, of which this one has a read-only view
    std::string fallback_reason{};
};

/// Checks a caller's options for `size` bytes.
Request make_request(size_t size, const gpubuf_memory_options &options);

/// Adds at least `tail` bytes after the segments, unless that would make a backend fail.
Memory allocate(const Request &request, size_t tail);

const char *backend_name(int backend) noexcept;

} // namespace gpubuf::impl
