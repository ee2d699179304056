// SPDX-License-Identifier: MIT
#include "abi/guard.hpp"
#include "buffer.hpp"
#include "cuda/verify.hpp"
#include "memory/numa.hpp"

using namespace gpubuf::impl;

namespace {

gpubuf_gpu_info describe(int gpu) {
    constexpr const char *what = "cannot query the GPU";
    const int device = cuda::device_of(gpu);

    gpubuf_gpu_info info{};
    size_t memory = 0;
    cuda::check(cuda::api.cuDriverGetVersion(&info.driver_version), what);
    cuda::check(cuda::api.cuDeviceGetName(info.name, sizeof info.name - 1, device), what);
    cuda::check(cuda::api.cuDeviceTotalMem(&memory, device), what);
    info.memory = memory;
    info.host_mapping = cuda::attribute_of(gpu, cuda::can_map_host_memory);
    info.read_only_registration = cuda::takes_read_only_memory(gpu) ? 1 : 0;
    info.dmabuf_export = cuda::attribute_of(gpu, cuda::exports_dmabufs);
    info.shared_memory_per_block = cuda::attribute_of(gpu, cuda::shared_memory_per_block);
    info.shared_memory_opt_in = cuda::attribute_of(gpu, cuda::shared_memory_opt_in);

    const std::string address = cuda::pci_address(gpu);
    info.node = node_of_pci_device(address);
    address.copy(info.pci_address, sizeof info.pci_address - 1);
    return info;
}

} // namespace

int gpubuf_gpu_get_info(int gpu, gpubuf_gpu_info *info) {
    return guarded([&] {
        sized(info, "info");
        write_struct(info, "info", describe(gpu));
    });
}

int gpubuf_buffer_self_test(const gpubuf_buffer *buffer, int gpu) {
    return guarded([&] {
        const Buffer &target = object(buffer);
        if (target.read_only()) {
            fail(GPUBUF_ERROR_INVALID, "cannot test a read-only buffer: the test writes to it");
        }
        target.require_host();
        cuda::verify({target.host(), target.size()}, target.device(gpu), gpu);
    });
}
