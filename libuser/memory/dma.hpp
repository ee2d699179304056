// SPDX-License-Identifier: MIT
// The module's memory for devices: dma-bufs, and cards that are driven from user space.
#pragma once

#include "memory/memory.hpp"
#include "os/private_fd.hpp"

#include <vector>

namespace gpubuf::impl {

Fd export_range(const Memory &memory, size_t offset, size_t size, bool read_only);

class Attachment {
public:
    /// `size` is the buffer's, as its user knows it.
    Attachment(const Memory &memory, size_t size, std::string_view card, unsigned address_bits);

    [[nodiscard]] uint64_t bus_addr(size_t offset) const;

    /// `direction` is a GPUBUF_SYNC_*.
    void sync(size_t offset, size_t size, uint32_t direction) const;
    void detach();

private:
    void call(unsigned long request, void *argument) const;

    std::string card_;
    size_t size_;
    size_t segment_size_;
    PrivateFd fd_; // a child's copy would keep the card running after this process had died
    std::vector<uint64_t> bus_addrs_;
};

} // namespace gpubuf::impl
