// SPDX-License-Identifier: MIT
// Asking another library for an array that is on a GPU.
#pragma once

#include "stream.hpp"

namespace gpubuf::python {

/// The array's DLPack capsule. Its library's earlier work on it comes before later work on
/// `stream`.
nb::object capsule_for(nb::handle array, const ForeignStream &stream);

} // namespace gpubuf::python
