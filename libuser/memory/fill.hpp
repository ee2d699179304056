// SPDX-License-Identifier: MIT
// Giving a fresh memfd mapping its pages. Zeroing them is most of an allocation's cost, and the
// kernel does it on the thread that asks, so several threads ask.
#pragma once

#include "memory/room.hpp"
#include "os/mapping.hpp"

#include <gpubuf/gpubuf.h>

namespace gpubuf::impl {

/// The thp backend gets transparent huge pages even where shmem_enabled is "never". Throws if the
/// kernel has too few pages, or if another process meanwhile takes the room within `limits`.
void fill(gpubuf_backend backend, const Fd &fd, const Mapping &mapping, const CgroupLimits &limits);

} // namespace gpubuf::impl
