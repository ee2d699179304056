// SPDX-License-Identifier: MIT
// Where a view's numbers are, and of what type.
#pragma once

#include "binding.hpp"

#include <nanobind/ndarray.h>

namespace gpubuf::python {

/// A type of numbers, as each array protocol writes it.
struct NumberType {
    DType dtype;
    Py_ssize_t size;
    nb::dlpack::dtype_code dlpack;
    const char *buffer_format; // for the buffer protocol; null where only DLPack has the type
    char kind;                 // for the CUDA array interface

    [[nodiscard]] const char *name() const noexcept {
        return gpubuf_dtype_name(static_cast<int>(dtype));
    }
};

/// The unsigned integers of 1, 2, 4 or 8 bytes.
const NumberType &unsigned_type(size_t size) noexcept;

/// Null if no DType is the same.
const NumberType *number_type(nb::dlpack::dtype dtype) noexcept;

/// From a name such as "float16", or NumPy's, CuPy's or PyTorch's object for the type.
DType dtype_of(nb::handle dtype);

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
