// SPDX-License-Identifier: MIT
// NUMA placement by system calls alone, so that the library needs no libnuma.
#pragma once

#include "os/mapping.hpp"

#include <gpubuf/gpubuf.h>

#include <string>

namespace gpubuf::impl {

bool node_exists(int node);

/// The node of a PCI device such as "0000:3b:00.0", or GPUBUF_ANY_NODE.
int node_of_pci_device(const std::string &address);

/// Pages that fill the mapping from now on come from `node` if it has any. Binding instead would
/// call the out-of-memory killer when it has not. Returns 0 or the errno.
int prefer_node(const Mapping &mapping, int node) noexcept;

struct Placement {
    int node = GPUBUF_ANY_NODE; // unless one node holds it all
    int error = 0;              // the errno, if the kernel would not say
};

/// Where a filled mapping is. `stride` is the size of its pages.
Placement placement_of(const Mapping &mapping, size_t stride);

/// Says why memory is not known to be on the node that was asked for, from the two errnos above.
[[noreturn]] void fail_misplaced(int policy_error, int placement_error);

} // namespace gpubuf::impl
