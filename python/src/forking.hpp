// SPDX-License-Identifier: MIT
// The arrays that a forked child inherits. The parent goes on to reuse their slots, so the child
// gets a read-only copy of each, at the same address.
#pragma once

#include "lease.hpp"

namespace gpubuf::python {

void watch_for_forks();

/// For a lease that Python has a host view of, and for one that ends. The first throws in a
/// forked child, where it is too late for a copy.
void copy_at_forks(const std::shared_ptr<Lease> &lease);
void forget_at_forks(const Lease &lease) noexcept;

} // namespace gpubuf::python
