// SPDX-License-Identifier: MIT
// CUDA contexts: which one to use, whether it is still the same one, and borrowing it.
#pragma once

#include "cuda/driver.hpp"

#include <gpubuf/gpubuf.h>

namespace gpubuf::impl::cuda {

/// One life of a context. cudaDeviceReset() keeps a primary context's handle, but changes its id.
class Context {
public:
    explicit Context(RawContext handle);

    /// Retained for the rest of the process, as the CUDA runtime does.
    static Context primary(int gpu);

    [[nodiscard]] RawContext handle() const noexcept { return handle_; }

    /// The ordinal of its GPU.
    [[nodiscard]] int gpu() const;

    /// If so, everything made in the context is gone, and its handles must not be used.
    [[nodiscard]] bool destroyed() const noexcept;

    /// Throws GPUBUF_ERROR_GPU_RESET, after `what`, if the context is destroyed.
    void require(const char *what) const {
        if (destroyed()) {
            fail_call(context_is_destroyed, what);
        }
    }

    bool operator==(const Context &) const = default;

private:
    RawContext handle_;
    Id id_ = 0;
};

/// Makes a context current for a scope. If that fails, so do the calls inside the scope.
class Current {
public:
    explicit Current(const Context &context) noexcept;
    Current(const Current &) = delete;
    Current &operator=(const Current &) = delete;
    ~Current();

private:
    bool pushed_ = false;
};

/// The context that work on `stream` runs in. A default stream means the current context's, and on
/// a thread with none, that of `default_gpu`; but `named_gpu` comes before both.
/// Throws GPUBUF_ERROR_INVALID for a bad stream.
Context context_of(Stream stream, int default_gpu, int named_gpu = GPUBUF_NO_GPU);

/// A number that no other stream ever has. Call with the stream's context current. Throws
/// GPUBUF_ERROR_INVALID if the stream is being captured: its work would not run now, or only once.
Id live_stream_id(Stream stream);

} // namespace gpubuf::impl::cuda
