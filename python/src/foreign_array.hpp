// SPDX-License-Identifier: MIT
// Other libraries' arrays, as the converter takes them.
#pragma once

#include "stream.hpp"

#include <nanobind/ndarray.h>

namespace gpubuf::python {

/// The GPU that an array is on, or no_gpu. `name` is for errors.
int gpu_of(nb::handle array, const char *name);

/// Keeps an array's memory while it lives.
class ForeignArray {
public:
    enum class Use { read, write };

    /// If the array is on a GPU, `stream` first waits for its pending work.
    ForeignArray(nb::handle array, const char *name, Use use,
                 const std::optional<ForeignStream> &stream);

    [[nodiscard]] const Array &get() const noexcept { return array_; }

private:
    nb::ndarray<nb::ro> memory_;
    Array array_{};
};

} // namespace gpubuf::python
