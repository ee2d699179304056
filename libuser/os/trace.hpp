// SPDX-License-Identifier: MIT
// Ranges in the "gpubuf" domain of a profiler such as Nsight Systems.
#pragma once

#include "os/thread.hpp"

namespace gpubuf::impl {

/// Does nothing where the library was built without NVTX's header, or no profiler is attached.
class TraceRange {
public:
    explicit TraceRange(const char *name) noexcept;
    TraceRange(const TraceRange &) = delete;
    TraceRange &operator=(const TraceRange &) = delete;
    ~TraceRange();

private:
    NoCancel profiler_may_write_;
};

} // namespace gpubuf::impl
