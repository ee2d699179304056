// SPDX-License-Identifier: MIT
// Waiting for kernels before the memory that they use is freed.
#pragma once

#include "cuda/context.hpp"

#include <mutex>
#include <vector>

namespace gpubuf::impl::cuda {

/// Blocks until the work queued on every stream of `context` is done. Unlike cuCtxSynchronize(), it
/// is safe while a graph is being captured. Returns the error of a context that has faulted.
Result wait_for_all_work(const Context &context) noexcept;

/// The contexts that may be using some memory. CUDA itself waits for one of them at most.
class Users {
public:
    void add(const Context &context);

    /// Waits for all of their work, and for that of this thread's current context, but not for
    /// that of `except`.
    void wait(std::optional<Context> except = std::nullopt) noexcept;

private:
    std::optional<Context> at(size_t index) noexcept;

    std::mutex mutex_;
    std::vector<Context> contexts_;
};

} // namespace gpubuf::impl::cuda
