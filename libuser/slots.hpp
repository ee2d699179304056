// SPDX-License-Identifier: MIT
// Equal, page-aligned slots in one buffer: where each is, for the CPU and for the GPU.
#pragma once

#include "buffer.hpp"

namespace gpubuf::impl {

class Slots {
public:
    /// Unless the options say otherwise, each slot is one segment. See Buffer for `tail`.
    Slots(size_t slot_size, size_t count, const gpubuf_memory_options &options, size_t tail = 0);

    [[nodiscard]] size_t count() const noexcept { return count_; }
    [[nodiscard]] size_t stride() const noexcept { return stride_; }
    [[nodiscard]] const Buffer &buffer() const noexcept { return buffer_; }

    void require_index(size_t index) const;

    gpubuf_slot operator[](size_t index) const noexcept {
        const size_t offset = index * stride_;
        return {.host = buffer_.host(offset),
                .device = device_ != nullptr ? device_ + offset : nullptr,
                .size = slot_size_,
                .offset = offset,
                .index = index,
                .buffer = reinterpret_cast<const gpubuf_buffer *>(&buffer_)};
    }

private:
    size_t slot_size_;
    size_t count_;
    size_t stride_;
    Buffer buffer_;
    std::byte *device_;
};

} // namespace gpubuf::impl
