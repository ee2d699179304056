// SPDX-License-Identifier: MIT
// Giving a fresh memfd mapping its pages. Zeroing them is most of an allocation's cost, and the
// kernel does it on the thread that asks, so several threads ask.
#pragma once

#include "os/mapping.hpp"

namespace gpubuf::impl {

void fill(const Mapping &mapping);

/// Fills with transparent huge pages, even where shmem_enabled is "never", or throws.
void fill_collapsed(const Fd &fd, const Mapping &mapping);

} // namespace gpubuf::impl
