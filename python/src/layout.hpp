// SPDX-License-Identifier: MIT
// Where a view's numbers are, and of what type.
#pragma once

#include "dtype.hpp"

namespace gpubuf::python {

using Lengths = std::array<Py_ssize_t, GPUBUF_MAX_DIMENSIONS>;

struct Layout {
    size_t offset = 0; // in the frame
    int dimensions = 1;
    const NumberType *type = &unsigned_type(1);
    Lengths shape{};
    Lengths strides{}; // bytes
    size_t pitch = 1;  // bytes of a row, which in a tensor is the last dimension

    /// The shape or the strides, for Python.
    [[nodiscard]] nb::typed<nb::tuple, int, nb::ellipsis> tuple_of(const Lengths &numbers) const;

    bool operator==(const Layout &) const = default;
};

/// `plane` is one of the format's, with this frame's offset.
Layout layout_of(const gpubuf_plane &plane, const Format &format);

} // namespace gpubuf::python
