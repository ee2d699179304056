// SPDX-License-Identifier: MIT
// Each frame's metadata, in memory that only the writer can write. Part of the protocol: each slot
// has an entry of whole cache lines, with a 32-bit length at offset 0 and the bytes at offset 16.
#pragma once

#include "buffer.hpp"
#include "ring/shared/control.hpp"

#include <algorithm>
#include <span>

namespace gpubuf::impl {

/// An entry is written before its slot is published, and read while the slot is held, so the ring's
/// own ordering covers it.
class Metadata {
public:
    static size_t size_for(size_t slot_count, size_t capacity) {
        return slot_count * stride_for(capacity);
    }

    /// A ring with no metadata.
    Metadata() = default;

    Metadata(std::unique_ptr<const Buffer> buffer, size_t capacity)
        : buffer_{std::move(buffer)}, capacity_{capacity}, stride_{stride_for(capacity)} {}

    [[nodiscard]] size_t capacity() const noexcept { return capacity_; }

    /// Only with a capacity.
    [[nodiscard]] const Memory &memory() const noexcept { return buffer_->memory(); }

    /// `bytes` must fit.
    void write(size_t slot, std::span<const std::byte> bytes) const noexcept {
        if (capacity_ != 0) {
            std::ranges::copy(bytes, entry(slot) + bytes_offset);
            __atomic_store_n(length(slot), static_cast<uint32_t>(bytes.size()), __ATOMIC_RELAXED);
        }
    }

    /// Never longer than the capacity, whatever the writer has put there.
    [[nodiscard]] std::span<const std::byte> read(size_t slot) const noexcept {
        if (capacity_ == 0) {
            return {};
        }
        const size_t size = __atomic_load_n(length(slot), __ATOMIC_RELAXED);
        return {entry(slot) + bytes_offset, std::min(size, capacity_)};
    }

private:
    static constexpr size_t bytes_offset = 16;

    static size_t stride_for(size_t capacity) {
        return round_up(bytes_offset + capacity, cache_line);
    }

    [[nodiscard]] std::byte *entry(size_t slot) const noexcept {
        return buffer_->host() + slot * stride_;
    }

    [[nodiscard]] uint32_t *length(size_t slot) const noexcept {
        return reinterpret_cast<uint32_t *>(entry(slot));
    }

    std::unique_ptr<const Buffer> buffer_;
    size_t capacity_ = 0;
    size_t stride_ = 0;
};

} // namespace gpubuf::impl
