// SPDX-License-Identifier: MIT
// Host memory pinned for every GPU at once.
#pragma once

#include "base/process.hpp"
#include "cuda/users.hpp"

namespace gpubuf::impl::cuda {

/// Whether a GPU can use memory that the CPU maps read-only.
bool takes_read_only_memory(int gpu);

class Registration {
public:
    /// In one call, because CUDA cannot copy across two adjacent registrations.
    Registration(void *host, size_t size, bool read_only, int gpu);
    Registration(const Registration &) = delete;
    Registration &operator=(const Registration &) = delete;

    /// Blocks until the work of every known user has ended.
    ~Registration();

    /// `context` becomes a user, and so does the current one.
    [[nodiscard]] void *device_pointer(const Context &context);
    void add_user(const Context &context) { users_.add(context); }

    [[nodiscard]] bool ended() const noexcept { return context_.destroyed(); }

private:
    Origin origin_;
    Context context_;
    void *host_;
    Users users_;
};

} // namespace gpubuf::impl::cuda
