// SPDX-License-Identifier: MIT
// Tensor formats. The type and shape are in a format's reserved words:
//
//   0: a gpubuf_dtype, never 0    1: the number of dimensions    2 to 5: the shape, then zeros
//
// The format also has one plane, whose rows are the last dimension.
#pragma once

#include <gpubuf/gpubuf.h>

#include <optional>
#include <span>

namespace gpubuf::impl {

/// Null for an unknown type.
const char *dtype_name(int dtype) noexcept;

gpubuf_format lay_out_tensor(int dtype, std::span<const uint64_t> shape);

/// Nothing unless the format's words and its plane are exactly as lay_out_tensor() makes them.
std::optional<gpubuf_tensor> tensor_of(const gpubuf_format &format);

/// The planes for a reader that knows no tensors, to which one is raw bytes.
gpubuf_format without_tensor(gpubuf_format format);

} // namespace gpubuf::impl
