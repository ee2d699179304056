// SPDX-License-Identifier: MIT
// Linked in place of gpu_filter.cu where there is no CUDA toolkit.
#include "filter.hpp"

#include <stdexcept>

namespace grab {

std::unique_ptr<Filter> make_gpu_filter(int /*gpu*/, size_t /*slot_count*/,
                                        std::optional<int> /*band_rows*/) {
    throw std::runtime_error{"this gpubuf-grab was built without nvcc on PATH"};
}

} // namespace grab
