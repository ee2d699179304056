// SPDX-License-Identifier: MIT
#include "cuda/registration.hpp"

#include "os/error.hpp"
#include "os/trace.hpp"

namespace gpubuf::impl::cuda {

Registration::Registration(void *host, size_t size, bool read_only, int gpu)
    : context_{Context::primary(gpu)}, host_{host} {
    const TraceRange range{"register"};
    const Current current{context_};
    const OutsideCapture outside;
    const int flags =
        register_portable | register_device_map | (read_only ? register_read_only : 0);
    const Result result = api.cuMemHostRegister(host, size, flags);
    if (result == success) {
        return;
    }

    const std::string what = concat("cannot register ", size_text(size), " with GPU ", gpu);
    if (result == already_registered) {
        fail(GPUBUF_ERROR_BUSY, what,
             ": CUDA has some of it registered already; use that "
             "registration's device pointer");
    }
    if (result == invalid_value) {
        fail(GPUBUF_ERROR_INVALID, what, ": CUDA cannot pin it; it must be mapped, ordinary RAM ",
             "that CUDA did not allocate, and wrapped as read-only if it is not writable");
    }
    fail_call(result, what);
}

// After a reset the same address may belong to a newer registration, which must stay.
Registration::~Registration() {
    if (!origin_.forked() && !context_.destroyed()) {
        const TraceRange range{"unregister"};
        const Current current{context_};
        const OutsideCapture outside;
        api.cuMemHostUnregister(host_);
    }
}

void *Registration::device_pointer(const Context &context) const {
    const Current current{context};
    DevicePointer address = 0;
    check(api.cuMemHostGetDevicePointer(&address, host_, 0), "cannot get a device pointer");
    return as_pointer(address);
}

} // namespace gpubuf::impl::cuda
