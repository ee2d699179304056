// SPDX-License-Identifier: MIT
// The GstBufferPool through which upstream writes a ring's slots in place.
#pragma once

#include "shared_ring.hpp"

namespace gst {

/// While `flushing` is set, and once the ring lends no more, it gives ordinary memory and never
/// waits.
Owned<GstBufferPool> make_slot_pool(std::shared_ptr<SharedRing> ring,
                                    std::shared_ptr<const std::atomic<bool>> flushing);

} // namespace gst
