// SPDX-License-Identifier: MIT
// NUMA placement by system calls alone, so that the library needs no libnuma.
#pragma once

#include "os/mapping.hpp"

#include <string>

namespace gpubuf::impl {

bool node_exists(int node);

/// The node of a PCI device such as "0000:3B:00.0", or GPUBUF_ANY_NODE.
int node_of_pci_device(std::string address);

/// Pages that fill the mapping from now on come from `node` if it has any. Binding instead would
/// call the out-of-memory killer when it has not.
void prefer_node(const Mapping &mapping, int node) noexcept;

/// The node that holds the whole of a filled mapping, or GPUBUF_ANY_NODE. `stride` is the size of
/// its pages.
int node_of(const Mapping &mapping, size_t stride);

} // namespace gpubuf::impl
