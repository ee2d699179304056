// SPDX-License-Identifier: MIT
// Host memory pinned for every GPU at once.
#pragma once

#include "cuda/context.hpp"
#include "os/process.hpp"

namespace gpubuf::impl::cuda {

class Registration {
public:
    /// In one call, because CUDA cannot copy across two adjacent registrations.
    Registration(void *host, size_t size, bool read_only, int gpu);
    Registration(const Registration &) = delete;
    Registration &operator=(const Registration &) = delete;

    /// Blocks until every running kernel has ended.
    ~Registration();

    [[nodiscard]] void *device_pointer(const Context &context) const;

    [[nodiscard]] bool ended() const noexcept { return context_.destroyed(); }

private:
    Origin origin_;
    Context context_;
    void *host_;
};

} // namespace gpubuf::impl::cuda
