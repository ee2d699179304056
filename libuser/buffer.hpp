// SPDX-License-Identifier: MIT
// Host memory and its GPU registration, or device memory.
#pragma once

#include "base/new_fd.hpp"
#include "cuda/registration.hpp"
#include "memory/memory.hpp"

#include <mutex>
#include <optional>

namespace gpubuf::impl {

class Buffer {
public:
    /// It has `tail` more bytes if those can be had too: see size().
    Buffer(size_t size, const gpubuf_memory_options &options, size_t tail = 0);

    /// Over memory that someone else owns.
    Buffer(void *host, size_t size, bool read_only, int gpu);

    /// Over another process's buffer, which `memory` maps read-only.
    Buffer(Memory memory, size_t size) noexcept;

    Buffer(const Buffer &) = delete;
    Buffer &operator=(const Buffer &) = delete;
    ~Buffer();

    /// Null for device memory.
    [[nodiscard]] std::byte *host(size_t offset = 0) const noexcept {
        return host_ != nullptr ? host_ + offset : nullptr;
    }

    [[nodiscard]] bool on_device() const noexcept { return memory_.on_device != nullptr; }
    void require_host() const;

    /// Where device memory is. For host memory, `otherwise`.
    [[nodiscard]] int gpu_or(int otherwise) const noexcept {
        return on_device() ? memory_.on_device->gpu() : otherwise;
    }

    [[nodiscard]] size_t size() const noexcept { return size_; }
    [[nodiscard]] bool read_only() const noexcept { return read_only_; }
    [[nodiscard]] const Memory &memory() const noexcept { return memory_; }

    /// Registers on the first call.
    [[nodiscard]] std::byte *device(int gpu) const;
    [[nodiscard]] std::byte *device(const cuda::Context &context) const;

    /// Destroying a registered buffer then waits for that context's work too.
    void add_user(const cuda::Context &context) const {
        if (on_device()) {
            memory_.on_device->add_user(context);
        } else if (registered_.load(std::memory_order_acquire)) {
            registration_->add_user(context);
        }
    }

    /// Whether cudaDeviceReset() has ended the registration.
    [[nodiscard]] bool was_reset() const noexcept {
        return on_device() ? memory_.on_device->ended()
                           : registered_.load(std::memory_order_acquire) && registration_->ended();
    }

    void require_no_reset() const {
        if (was_reset()) {
            cuda::fail_call(cuda::context_is_destroyed, "cannot use the buffer on the GPU");
        }
    }

private:
    void register_with(int gpu) const;

    Memory memory_;
    Origin origin_;
    FileId file_ = file_id(memory_.fd);
    std::byte *host_;
    size_t size_;
    bool read_only_ = false;

    // After the memory, so that it is unregistered before it is unmapped.
    mutable std::mutex registering_;
    mutable std::atomic<bool> registered_ = false;
    mutable std::optional<cuda::Registration> registration_;
};

} // namespace gpubuf::impl
