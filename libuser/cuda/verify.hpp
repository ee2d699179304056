// SPDX-License-Identifier: MIT
// Proof that a GPU and the CPU see the same bytes.
#pragma once

#include "cuda/context.hpp"

#include <span>

namespace gpubuf::impl::cuda {

/// The one argument of the kernel.
struct VerifyArguments {
    uint64_t device;
    uint64_t size;
};

inline constexpr const char *verify_kernel = "gpubuf_verify";

/// Bits 16 to 23 are what the CPU writes at `offset`.
constexpr uint32_t verify_hash(uint64_t offset) noexcept {
    return static_cast<uint32_t>(offset) * 0x9e3779b1U;
}

/// What the kernel adds. Never 0, so that a byte which it missed shows; and it depends on the
/// offset, so that pages which the GPU sees in another order do too.
constexpr uint8_t verify_addend(uint64_t offset) noexcept {
    return static_cast<uint8_t>(verify_hash(offset) >> 24 | 1);
}

/// See gpubuf_buffer_self_test. `device` is the address of `host` on `gpu`.
void verify(std::span<std::byte> host, std::byte *device, int gpu);

} // namespace gpubuf::impl::cuda
