// SPDX-License-Identifier: MIT
// Running a job on either processor.
#pragma once

#include "convert/job.hpp"
#include "cuda/context.hpp"

#include <functional>

namespace gpubuf::impl::convert {

/// Waits for so many of the source's bytes. False if they will never come.
using WaitForBytes = std::function<bool(uint64_t)>;

void run_on_cpu(const Job &job, const WaitForBytes &wait);

/// Loads the kernels now. Loading one later may wait for the kernels that are running then.
void prepare(const cuda::Context &context);

/// Whether copying the whole frame to the GPU first is faster than reading it across the bus.
bool gains_from_a_copy(const Job &job) noexcept;

/// Whether the context's GPU can run the kernel that waits for rows.
bool can_follow(const cuda::Context &context);

/// Call these with the stream's context current. The second kernel waits for the rows itself.
void queue(Job job, const cuda::Context &context, cuda::Stream stream);
void queue_following(Job job, const cuda::Context &context, cuda::Stream stream);

} // namespace gpubuf::impl::convert
