// SPDX-License-Identifier: MIT
// Running a job on either processor.
#pragma once

#include "convert/job.hpp"
#include "cuda/context.hpp"

namespace gpubuf::impl::convert {

void run_on_cpu(const Job &job) noexcept;

/// Loads the kernel now. Loading it later may wait for the kernels that are running then.
void prepare(const cuda::Context &context);

/// Call this with the stream's context current.
void queue(Job job, const cuda::Context &context, cuda::Stream stream);

} // namespace gpubuf::impl::convert
