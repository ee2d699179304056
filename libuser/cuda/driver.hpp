// SPDX-License-Identifier: MIT
// libcuda, loaded on first use, so that one binary serves machines with and without a GPU.
#pragma once

#include "cuda/api.hpp"

#include <string>

namespace gpubuf::impl::cuda {

/// Loads and starts the driver, or throws. Also throws in a child forked since, which may make no
/// CUDA call at all.
void start();

/// Whether start() has succeeded in this process.
bool is_started() noexcept;

/// Only after start() has succeeded.
extern Api api;

[[noreturn]] void fail_call(Result result, const std::string &what);

inline void check(Result result, const char *what) {
    if (result != success) {
        fail_call(result, what);
    }
}

int gpu_count();

/// The driver's handle for a GPU's ordinal.
int device_of(int gpu);

int attribute_of(int gpu, int attribute);
/// In lower case, as sysfs has it.
std::string pci_address(int gpu);

/// Names a GPU across processes, which may number their GPUs differently.
Uuid uuid_of(int gpu);

inline void *as_pointer(DevicePointer address) noexcept {
    return reinterpret_cast<void *>(address); // NOLINT(performance-no-int-to-ptr)
}

/// While any thread captures a CUDA graph, a query or an allocation on any other would spoil the
/// capture. This tells the driver that this thread's calls have no part in it.
class OutsideCapture {
public:
    OutsideCapture() noexcept { api.cuThreadExchangeStreamCaptureMode(&mode_); }
    OutsideCapture(const OutsideCapture &) = delete;
    OutsideCapture &operator=(const OutsideCapture &) = delete;
    ~OutsideCapture() { api.cuThreadExchangeStreamCaptureMode(&mode_); }

private:
    int mode_ = capture_mode_relaxed;
};

} // namespace gpubuf::impl::cuda
