// SPDX-License-Identifier: MIT
// Waiting for kernels before the memory that they use is freed.
#pragma once

#include "cuda/context.hpp"

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <vector>

namespace gpubuf::impl::cuda {

/// Blocks until the work queued on every stream of `context` is done. Unlike cuCtxSynchronize(), it
/// is safe while a graph is being captured. Returns the error of a context that has faulted.
Result wait_for_all_work(const Context &context) noexcept;

/// Marks a scope in which a destructor waits for the GPU. A kernel that waits for rows could keep
/// it there for ever, so the readers' threads look for this, and for the process's exit.
class Teardown {
public:
    Teardown() noexcept { ++count_; }
    Teardown(const Teardown &) = delete;
    Teardown &operator=(const Teardown &) = delete;
    ~Teardown() { --count_; }

    static bool is_under_way() noexcept { return count_ != 0; }
    static bool is_exiting() noexcept { return exiting_; }
    static void announce_exit() noexcept { exiting_ = true; }

    /// Call this once CUDA is in use, so that it comes before CUDA's own exit handlers.
    static void watch_for_exit() noexcept {
        [[maybe_unused]] static const int registered = std::atexit(announce_exit);
    }

private:
    static inline std::atomic<unsigned> count_;
    static inline std::atomic<bool> exiting_;
};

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
