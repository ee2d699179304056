// SPDX-License-Identifier: MIT
#include "cuda/context.hpp"

#include "base/error.hpp"

#include <map>
#include <mutex>

namespace gpubuf::impl::cuda {

Context::Context(RawContext handle) : handle_{handle} {
    check(api.cuCtxGetId(handle, &id_), "cannot use the CUDA context");
}

Context Context::primary(int gpu) {
    const int device = device_of(gpu);

    // Never destroyed: handles may be in use while static destructors run.
    static std::mutex mutex;
    static auto &retained = *new std::map<int, Context>;
    const std::lock_guard lock{mutex};
    if (const auto found = retained.find(gpu);
        found != retained.end() && !found->second.destroyed()) {
        return found->second;
    }
    const OutsideCapture outside;
    RawContext handle = nullptr;
    check(api.cuDevicePrimaryCtxRetain(&handle, device), "cannot start the GPU's primary context");
    return retained.insert_or_assign(gpu, Context{handle}).first->second;
}

std::optional<Context> Context::current() noexcept {
    RawContext handle = nullptr;
    Id id = 0;
    const bool found = api.cuCtxGetCurrent(&handle) == success && handle != nullptr &&
                       api.cuCtxGetId(handle, &id) == success;
    return found ? std::optional{Context{handle, id}} : std::nullopt;
}

int Context::gpu() const {
    const Current current{*this};
    int device = 0;
    check(api.cuCtxGetDevice(&device), "cannot use the CUDA context");
    int gpu = 0;
    while (device_of(gpu) != device) {
        ++gpu;
    }
    return gpu;
}

bool Context::destroyed() const noexcept {
    Id id = 0;
    switch (api.cuCtxGetId(handle_, &id)) {
    case success:
        return id != id_;
    case context_is_destroyed:
    case invalid_context:
    case deinitialized:
        return true;
    default:
        return false; // a fault, which the next real call reports
    }
}

Current::Current(const Context &context) noexcept {
    RawContext current = nullptr;
    api.cuCtxGetCurrent(&current);
    pushed_ = current != context.handle() && api.cuCtxPushCurrent(context.handle()) == success;
}

Current::~Current() {
    if (pushed_) {
        RawContext popped = nullptr;
        api.cuCtxPopCurrent(&popped);
    }
}

Context context_of(Stream stream, int default_gpu, int named_gpu) {
    if (named_gpu != GPUBUF_NO_GPU && is_default(stream)) {
        const Context primary = Context::primary(named_gpu);
        const auto current = Context::current();
        return current && current != primary && current->gpu() == named_gpu ? *current : primary;
    }
    // The driver would crash on this, which is the usual mistake: an index in place of a handle.
    if (!is_default(stream) && reinterpret_cast<uintptr_t>(stream) < 1 << 16) {
        fail(GPUBUF_ERROR_INVALID, reinterpret_cast<uintptr_t>(stream), " is no stream's handle");
    }
    RawContext handle = nullptr;
    const Result result =
        is_default(stream) ? api.cuCtxGetCurrent(&handle) : api.cuStreamGetCtx(stream, &handle);
    if (result == invalid_handle || result == invalid_value) {
        fail(GPUBUF_ERROR_INVALID, "CUDA does not know that stream");
    }
    check(result, "cannot use the stream");
    return handle != nullptr ? Context{handle} : Context::primary(default_gpu);
}

Id live_stream_id(Stream stream) {
    int status = capture_status_none;
    const Result result = api.cuStreamIsCapturing(stream, &status);
    if (result == capture_implicit || (result == success && status != capture_status_none)) {
        fail(GPUBUF_ERROR_INVALID, "the stream is being captured into a CUDA graph; make this call "
                                   "outside the capture, on the stream that launches the graph");
    }
    check(result, "cannot use the stream");
    Id id = 0;
    check(api.cuStreamGetId(stream, &id), "cannot use the stream");
    return id;
}

} // namespace gpubuf::impl::cuda
