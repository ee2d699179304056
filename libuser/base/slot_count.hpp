// SPDX-License-Identifier: MIT
// The size of a ring whose format comes from a file or a peer.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace gpubuf::impl {

/// 8 slots, or as many as fit in 512 MiB, but at least 2.
inline size_t usual_slot_count(uint64_t frame_size) noexcept {
    const uint64_t fitting = (uint64_t{512} << 20) / std::max<uint64_t>(frame_size, 1);
    return static_cast<size_t>(std::clamp<uint64_t>(fitting, 2, 8));
}

} // namespace gpubuf::impl
