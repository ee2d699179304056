// SPDX-License-Identifier: MIT
// Memory and its GPU registration.
#pragma once

#include "cuda/registration.hpp"
#include "memory/memory.hpp"

#include <mutex>
#include <optional>

namespace gpubuf::impl {

class Buffer {
public:
    Buffer(size_t size, const gpubuf_memory_options &options);

    /// Over memory that someone else owns.
    Buffer(void *host, size_t size, bool read_only, int gpu);

    [[nodiscard]] std::byte *host() const noexcept { return host_; }
    [[nodiscard]] size_t size() const noexcept { return size_; }
    [[nodiscard]] const Memory &memory() const noexcept { return memory_; }

    /// Registers on the first call.
    [[nodiscard]] std::byte *device(int gpu) const;

    /// Throws if a reset has ended the registration. Only after device() has succeeded.
    void require_registered() const { registration_->require(); }

private:
    void register_with(int gpu) const;

    Memory memory_;
    std::byte *host_;
    size_t size_;
    bool read_only_ = false;

    // After the memory, so that it is unregistered before it is unmapped.
    mutable std::mutex registering_;
    mutable std::optional<cuda::Registration> registration_;
};

} // namespace gpubuf::impl
