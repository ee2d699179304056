// SPDX-License-Identifier: MIT
// CUDA contexts: which one to use, whether it is still the same one, and borrowing it.
#pragma once

#include "cuda/driver.hpp"

#include <gpubuf/gpubuf.h>

#include <optional>

namespace gpubuf::impl::cuda {

/// One life of a context. cudaDeviceReset() keeps a primary context's handle, but changes its id.
class Context {
public:
    explicit Context(RawContext handle);

    /// Retained for the rest of the process, as the CUDA runtime does.
    static Context primary(int gpu);

    /// This thread's, if it has one that is not destroyed.
    static std::optional<Context> current() noexcept;

    [[nodiscard]] RawContext handle() const noexcept { return handle_; }
    [[nodiscard]] Id id() const noexcept { return id_; }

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
    Context(RawContext handle, Id id) noexcept : handle_{handle}, id_{id} {}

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

/// NULL, CU_STREAM_LEGACY and CU_STREAM_PER_THREAD.
inline bool is_default(Stream stream) noexcept {
    return reinterpret_cast<uintptr_t>(stream) <= 2;
}

/// The context that work on `stream` runs in. Call this before making another context current.
/// A default stream means the current context's, unless that is on another GPU than `named_gpu`.
/// Then, or with no current context, it means the primary context of `named_gpu` or else
/// `default_gpu`. Throws GPUBUF_ERROR_INVALID for a bad stream.
Context context_of(Stream stream, int default_gpu, int named_gpu = GPUBUF_NO_GPU);

/// A number that no other stream ever has. Call with the stream's context current. Throws
/// GPUBUF_ERROR_INVALID if the stream is being captured: its work would not run now, or only once.
Id live_stream_id(Stream stream);

} // namespace gpubuf::impl::cuda
