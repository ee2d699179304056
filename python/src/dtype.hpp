// SPDX-License-Identifier: MIT
// The types of a view's numbers, as each array protocol writes them.
#pragma once

#include "binding.hpp"

#include <nanobind/ndarray.h>

namespace gpubuf::python {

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

const NumberType &number_type(DType dtype) noexcept;

/// The unsigned integers of 1, 2, 4 or 8 bytes.
const NumberType &unsigned_type(size_t size) noexcept;

/// Null if no DType is the same.
const NumberType *number_type(nb::dlpack::dtype dtype) noexcept;

/// From a name such as "float16", or NumPy's, CuPy's or PyTorch's object for the type.
DType dtype_of(nb::handle dtype);

} // namespace gpubuf::python
