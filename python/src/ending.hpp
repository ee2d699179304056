// SPDX-License-Identifier: MIT
// How a ring or a camera ends when its writer fails. Readers must not take that for the end of the
// stream.
#pragma once

#include "binding.hpp"

#include <functional>

namespace gpubuf::python {

void watch_for_failure_at_exit();

/// For __exit__. `exception` may be None.
void end_if_raised(const gpubuf_ring *ring, nb::handle exception);

/// For close(), which may be in a `finally` block.
void end_if_raising(const gpubuf_ring *ring);

/// For an object that is destroyed without having been closed. Returns true if the outcome is not
/// known until the process exits. `destroy` then runs there, and the caller must keep the ring.
bool end_if_dropped_by_failure(const gpubuf_ring *ring, std::function<void()> destroy) noexcept;

} // namespace gpubuf::python
