// SPDX-License-Identifier: MIT
// Ranges in the "gpubuf" domain of a profiler such as Nsight Systems.
#pragma once

namespace gpubuf::impl {

/// Does nothing where the library was built without NVTX's header, or no profiler is attached.
class TraceRange {
public:
    explicit TraceRange(const char *name) noexcept;
    TraceRange(const TraceRange &) = delete;
    TraceRange &operator=(const TraceRange &) = delete;
    ~TraceRange();
};

} // namespace gpubuf::impl
