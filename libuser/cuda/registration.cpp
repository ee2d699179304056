// SPDX-License-Identifier: MIT
#include "cuda/registration.hpp"

#include "base/error.hpp"
#include "os/trace.hpp"

namespace gpubuf::impl::cuda {

// cuda.h: CU_MEMHOSTREGISTER_READ_ONLY is an error where it is not supported, and is not needed
// where the GPU uses the host's page tables.
bool takes_read_only_memory(int gpu) {
    return attribute_of(gpu, can_register_read_only) != 0 ||
           attribute_of(gpu, uses_host_page_tables) != 0;
}

Registration::Registration(void *host, size_t size, bool read_only, int gpu)
    : context_{Context::primary(gpu)}, host_{host} {
    const std::string what = concat("cannot register ", size_text(size), " with GPU ", gpu);
    if (read_only && !takes_read_only_memory(gpu)) {
        fail(GPUBUF_ERROR_UNSUPPORTED, what,
             ": it does not support read-only host memory, such as ",
             "another process's ring; read the ring in its writer's process, or copy on the CPU");
    }
    if (const auto callers = Context::current()) {
        users_.add(*callers);
    }

    const TraceRange range{"register"};
    const Current current{context_};
    const OutsideCapture outside;
    const bool flag_read_only = read_only && attribute_of(gpu, can_register_read_only) != 0;
    const int flags =
        register_portable | register_device_map | (flag_read_only ? register_read_only : 0);
    const Result result = api.cuMemHostRegister(host, size, flags);
    if (result == success) {
        return;
    }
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
    if (origin_.forked()) {
        return;
    }
    const TraceRange range{"unregister"};
    const Teardown teardown;
    users_.wait(context_); // unregistering waits for that one
    if (!context_.destroyed()) {
        const Current current{context_};
        const OutsideCapture outside;
        api.cuMemHostUnregister(host_);
    }
}

void *Registration::device_pointer(const Context &context) {
    users_.add(context);
    if (const auto callers = Context::current(); callers && callers != context) {
        users_.add(*callers);
    }
    const Current current{context};
    DevicePointer address = 0;
    check(api.cuMemHostGetDevicePointer(&address, host_, 0), "cannot get a device pointer");
    return as_pointer(address);
}

} // namespace gpubuf::impl::cuda
