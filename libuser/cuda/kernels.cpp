// SPDX-License-Identifier: MIT
#include "cuda/kernels.hpp"

#include "base/process.hpp"

#include <map>
#include <mutex>

namespace gpubuf::impl::cuda {
namespace {

// A module stays until its context is destroyed, because unloading one waits for running kernels.
struct LoadedKernels {
    std::mutex mutex;
    std::map<std::pair<Id, const char *>, CUfunc_st *> by_context_and_ptx;
};

} // namespace

CUfunc_st *kernel_in(const Context &context, const char *ptx, const char *name) {
    auto &loaded = of_this_process<LoadedKernels>();
    const std::lock_guard lock{loaded.mutex};
    CUfunc_st *&function = loaded.by_context_and_ptx[{context.id(), ptx}];
    if (function == nullptr) {
        const Current current{context};
        const OutsideCapture outside;
        CUmod_st *module = nullptr;
        check(
            api.cuModuleLoadData(&module, ptx),
            "cannot load the library's kernel, which needs the driver's libnvidia-ptxjitcompiler");
        check(api.cuModuleGetFunction(&function, module, name), "cannot find the library's kernel");
    }
    return function;
}

} // namespace gpubuf::impl::cuda
