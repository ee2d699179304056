// SPDX-License-Identifier: MIT
#include "cuda/device_memory.hpp"

#include "base/new_fd.hpp"
#include "os/mapping.hpp"

namespace gpubuf::impl::cuda {
namespace {

int gpu_with(const Uuid &uuid) {
    for (int gpu = 0; gpu < gpu_count(); ++gpu) {
        if (uuid_of(gpu) == uuid) {
            return gpu;
        }
    }
    fail(GPUBUF_ERROR_NO_GPU, "its device memory is on another GPU than those that this process ",
         "sees; set CUDA_VISIBLE_DEVICES as for its writer, or have the writer use host memory");
}

// On a stream of its own, so that it neither waits for the application's work nor joins a capture.
template <class Queue> void run_alone(const char *what, Queue queue) {
    Stream stream = nullptr;
    check(api.cuStreamCreate(&stream, stream_non_blocking), what);
    const std::unique_ptr<CUstream_st, decltype(api.cuStreamDestroy)> owner{stream,
                                                                            api.cuStreamDestroy};
    check(queue(stream), what);
    check(api.cuStreamSynchronize(stream), what);
}

Fd adopt_exported(int number, const char *what) {
    Fd fd = adopt(number, what);
    checked(fcntl(fd.get(), F_SETFD, FD_CLOEXEC), what);
    return fd;
}

} // namespace

// Delegated to, so that the destructor runs if a later step fails.
DeviceMemory::DeviceMemory(int gpu) : gpu_{gpu}, context_{Context::primary(gpu)} {
    if (attribute_of(gpu, exports_fds) == 0) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "GPU ", gpu,
             " cannot share device memory between processes; use host memory");
    }
}

DeviceMemory::DeviceMemory(size_t size, int gpu) : DeviceMemory{gpu} {
    const Current current{context_};
    const OutsideCapture outside;
    const AllocationProperties properties{allocation_pinned, handle_is_fd, location_device,
                                          device_of(gpu),    nullptr,      {}};
    size_t unit = 0;
    check(api.cuMemGetAllocationGranularity(&unit, &properties, minimum_granularity),
          "cannot query the GPU");
    size_ = round_up(size, unit);
    size_t total = 0;
    check(api.cuDeviceTotalMem(&total, device_of(gpu)), "cannot query the GPU");

    Allocation allocation = 0;
    const Result result =
        size_ > total ? out_of_memory : api.cuMemCreate(&allocation, size_, &properties, 0);
    if (result == out_of_memory) {
        fail(GPUBUF_ERROR_NO_MEMORY, "GPU ", gpu, " has too little free memory, of ",
             size_text(total), "; see nvidia-smi", memory_limit_advice());
    }
    check(result, "cannot create device memory");
    allocation_ = allocation;
    map(access_read_write);
    run_alone("cannot zero device memory",
              [this](Stream stream) { return api.cuMemsetD8Async(address_, 0, size_, stream); });
}

DeviceMemory::DeviceMemory(const Fd &exported, size_t size, const Uuid &gpu)
    : DeviceMemory{gpu_with(gpu)} {
    const Current current{context_};
    const OutsideCapture outside;
    Allocation allocation = 0;
    check(api.cuMemImportFromShareableHandle(&allocation, as_pointer(exported.get()), handle_is_fd),
          "cannot import its device memory");
    allocation_ = allocation;
    size_ = size;
    map(access_read);
}

// Unmapping does not wait for kernels, and the memory belongs to no context.
DeviceMemory::~DeviceMemory() {
    if (origin_.forked()) {
        return;
    }
    const Teardown teardown;
    if (mapped_) {
        users_.wait();
    }
    const Current current{context_};
    const OutsideCapture outside;
    if (mapped_) {
        api.cuMemUnmap(address_, size_);
    }
    if (address_ != 0) {
        api.cuMemAddressFree(address_, size_);
    }
    if (allocation_) {
        api.cuMemRelease(*allocation_);
    }
}

void DeviceMemory::map(int access) {
    constexpr const char *what = "cannot map device memory";
    users_.add(context_);
    check(api.cuMemAddressReserve(&address_, size_, 0, 0, 0), what);
    check(api.cuMemMap(address_, size_, 0, allocation_.value_or(0), 0), what);
    mapped_ = true;
    const AccessDescription description{location_device, device_of(gpu_), access};
    check(api.cuMemSetAccess(address_, size_, &description, 1), what);
}

void DeviceMemory::read(size_t offset, std::span<std::byte> host) const {
    constexpr const char *what = "cannot copy from device memory";
    context_.require(what);
    const Current current{context_};
    const OutsideCapture outside;
    run_alone(what, [&](Stream stream) {
        return api.cuMemcpyDtoHAsync(host.data(), address_ + offset, host.size(), stream);
    });
}

Fd DeviceMemory::export_fd() const {
    constexpr const char *what = "cannot export device memory";
    const Current current{context_};
    const OutsideCapture outside;
    int number = -1;
    check(api.cuMemExportToShareableHandle(&number, allocation_.value_or(0), handle_is_fd, 0),
          what);
    return adopt_exported(number, what);
}

Fd DeviceMemory::export_dmabuf(size_t offset, size_t size) const {
    constexpr const char *what = "cannot export device memory as a dma-buf";
    if (attribute_of(gpu_, exports_dmabufs) == 0) {
        fail(GPUBUF_ERROR_UNSUPPORTED, what, ": GPU ", gpu_,
             " or its driver cannot. That needs NVIDIA's open kernel modules, and a GPU with "
             "GPUDirect RDMA; otherwise use host memory");
    }
    context_.require(what);
    const Current current{context_};
    const OutsideCapture outside;
    int number = -1;
    check(api.cuMemGetHandleForAddressRange(&number, address_ + offset, size, handle_is_dmabuf, 0),
          what);
    return adopt_exported(number, what);
}

void DeviceMemory::require_gpu(int gpu) const {
    if (gpu != gpu_) {
        fail(GPUBUF_ERROR_INVALID, "the device memory is on GPU ", gpu_,
             ", and cannot be used on GPU ", gpu, "; use GPU ", gpu_,
             ", or host memory, which every GPU can read");
    }
}

void *DeviceMemory::device_pointer(const Context &context) {
    if (context != context_) {
        require_gpu(context.gpu());
        users_.add(context);
    }
    if (const auto callers = Context::current(); callers && callers != context) {
        users_.add(*callers);
    }
    return as_pointer(address_);
}

} // namespace gpubuf::impl::cuda
