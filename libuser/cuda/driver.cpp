// SPDX-License-Identifier: MIT
#include "cuda/driver.hpp"

#include "base/new_fd.hpp"
#include "base/process.hpp"

#include <array>
#include <exception>

#include <dlfcn.h>

namespace gpubuf::impl::cuda {

Api api;

namespace {

std::atomic<const Origin *> started_in;

// The loader and the driver do not say when a process limit is what stopped them.
std::string limit_advice() {
    const bool out_of_fds = !adopt(open("/", O_PATH | O_CLOEXEC)) && errno == EMFILE;
    return out_of_fds ? "; raise ulimit -n (RLIMIT_NOFILE)" : memory_limit_advice();
}

std::string name_of(Result result) {
    const char *name = nullptr;
    api.cuGetErrorName(result, &name);
    return concat(name != nullptr ? name : "CUDA error", " (", result, ")");
}

// By symbol, because cuGetProcAddress changes a function's signature with the version asked for.
template <class Function> void resolve(void *library, const char *symbol, Function &function) {
    function = reinterpret_cast<Function>(dlsym(library, symbol));
    if (function == nullptr) {
        fail(GPUBUF_ERROR_NO_GPU, "the CUDA driver lacks ", symbol,
             "; install NVIDIA's driver 525 (CUDA 12.0) or later");
    }
}

void *open_library() {
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL); // never closed
    if (library == nullptr) {
        const std::string reason = dlerror();
        fail(GPUBUF_ERROR_NO_GPU, "no CUDA driver (", reason, "); install NVIDIA's driver",
             limit_advice());
    }
    return library;
}

void initialize(void *library) {
#define GPUBUF_RESOLVE(name, symbol, parameters) resolve(library, #symbol, api.name);
    GPUBUF_CUDA_FUNCTIONS(GPUBUF_RESOLVE)
#undef GPUBUF_RESOLVE

    const Result result = api.cuInit(0);
    if (result == not_initialized) {
        fail(GPUBUF_ERROR_FORKED, "cannot start CUDA: ", name_of(result),
             ", as it does after fork() from a process that used CUDA; fork first, or exec");
    }
    if (result != success) {
        fail(GPUBUF_ERROR_NO_GPU, "cannot start CUDA: ", name_of(result),
             "; check nvidia-smi and CUDA_VISIBLE_DEVICES", limit_advice());
    }
}

} // namespace

// A failed cuInit() fails the same way ever after, but loading the library is tried again.
void start() {
    static void *const library = open_library();
    static const Origin origin;
    static const std::exception_ptr failure = []() -> std::exception_ptr {
        try {
            initialize(library);
            started_in = &origin;
            return nullptr;
        } catch (const Error &) {
            return std::current_exception();
        }
    }();

    if (failure) {
        std::rethrow_exception(failure);
    }
    origin.require("CUDA");
}

bool is_started() noexcept {
    const Origin *origin = started_in;
    return origin != nullptr && !origin->forked();
}

void fail_call(Result result, const std::string &what) {
    switch (result) {
    case context_is_destroyed:
        fail(GPUBUF_ERROR_GPU_RESET, what,
             ": cudaDeviceReset() destroyed the CUDA context; make the handle again");
    case out_of_memory:
        fail(GPUBUF_ERROR_NO_MEMORY, what, ": ", name_of(result), limit_advice());
    case not_supported:
        fail(GPUBUF_ERROR_UNSUPPORTED, what, ": ", name_of(result));
    default:
        fail(GPUBUF_ERROR_GPU, what, ": ", name_of(result),
             result == operating_system ? limit_advice() : "");
    }
}

int gpu_count() {
    start();
    int count = 0;
    check(api.cuDeviceGetCount(&count), "cannot count the GPUs");
    return count;
}

int device_of(int gpu) {
    if (gpu < 0) {
        fail(GPUBUF_ERROR_INVALID, "GPU ", gpu, " is no GPU's number: they start at 0");
    }
    if (const int count = gpu_count(); gpu >= count) {
        fail(GPUBUF_ERROR_NO_GPU, "there is no GPU ", gpu, ": CUDA sees ", count);
    }
    int device = 0;
    check(api.cuDeviceGet(&device, gpu), "cannot open the GPU");
    return device;
}

int attribute_of(int gpu, int attribute) {
    int value = 0;
    check(api.cuDeviceGetAttribute(&value, attribute, device_of(gpu)), "cannot query the GPU");
    return value;
}

std::string pci_address(int gpu) {
    const int device = device_of(gpu);
    std::array<char, 32> address{};
    api.cuDeviceGetPCIBusId(address.data(), address.size() - 1, device);
    for (char &letter : address) {
        letter = letter >= 'A' && letter <= 'F' ? static_cast<char>(letter - 'A' + 'a') : letter;
    }
    return address.data();
}

Uuid uuid_of(int gpu) {
    Uuid uuid{};
    check(api.cuDeviceGetUuid(&uuid, device_of(gpu)), "cannot query the GPU");
    return uuid;
}

} // namespace gpubuf::impl::cuda
