// SPDX-License-Identifier: MIT
// Memory on one GPU that another process can map, by CUDA's virtual memory management.
#pragma once

#include "base/fd.hpp"
#include "base/process.hpp"
#include "cuda/users.hpp"

#include <span>

namespace gpubuf::impl::cuda {

class DeviceMemory {
public:
    /// Allocates at least `size` zeroed bytes.
    DeviceMemory(size_t size, int gpu);

    /// Maps another process's allocation read-only. `size` is what its size() gives.
    DeviceMemory(const Fd &exported, size_t size, const Uuid &gpu);

    DeviceMemory(const DeviceMemory &) = delete;
    DeviceMemory &operator=(const DeviceMemory &) = delete;

    /// Blocks until the work of every known user has ended.
    ~DeviceMemory();

    [[nodiscard]] int gpu() const noexcept { return gpu_; }
    [[nodiscard]] size_t size() const noexcept { return size_; }
    [[nodiscard]] Fd export_fd() const;

    /// For a card's DMA. The range is whole pages.
    [[nodiscard]] Fd export_dmabuf(size_t offset, size_t size) const;

    /// Blocks until the copy has ended.
    void read(size_t offset, std::span<std::byte> host) const;

    /// Throws GPUBUF_ERROR_INVALID unless the memory is on `gpu`.
    void require_gpu(int gpu) const;

    /// `context` becomes a user, and so does the current one.
    [[nodiscard]] void *device_pointer(const Context &context);
    void add_user(const Context &context) { users_.add(context); }

    /// Whether cudaDeviceReset() has destroyed the context that the memory was mapped in.
    [[nodiscard]] bool ended() const noexcept { return context_.destroyed(); }

private:
    explicit DeviceMemory(int gpu);
    void map(int access);

    Origin origin_;
    int gpu_;
    Context context_;
    size_t size_ = 0;
    std::optional<Allocation> allocation_;
    DevicePointer address_ = 0;
    bool mapped_ = false;
    Users users_;
};

} // namespace gpubuf::impl::cuda
