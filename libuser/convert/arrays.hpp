// SPDX-License-Identifier: MIT
// Checking the caller's arrays, and describing them for a job.
#pragma once

#include "convert/plan.hpp"

namespace gpubuf::impl::convert {

/// `tensor` is one output. With `batch`, `out` has that many.
void set_memory(Output &output, const gpubuf_array &out, gpubuf_tensor tensor,
                std::optional<int> batch, uint32_t flags);

Boxes boxes_in(const gpubuf_array &boxes);

/// Sets the job's source, and the count of its bytes.
void set_source(Job &job, const gpubuf_array &array, const PixelLayout &pixels,
                const gpubuf_format &format);

} // namespace gpubuf::impl::convert
