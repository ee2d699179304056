// SPDX-License-Identifier: MIT
// The parts of DLPack that nanobind does not cover.
#pragma once

#include "stream.hpp"

namespace gpubuf::python {

/// The array's DLPack capsule. Its library's earlier work on it comes before later work on
/// `stream`.
nb::object capsule_for(nb::handle array, const ForeignStream &stream);

/// Does nothing to an unversioned capsule, which has no flags.
void mark_as_copy(nb::handle capsule);

} // namespace gpubuf::python
