// SPDX-License-Identifier: MIT
// Memory for devices: dma-bufs, and cards that are driven from user space.
#pragma once

#include "base/private_fd.hpp"
#include "memory/memory.hpp"

#include <gpubuf/uapi.h>

#include <vector>

namespace gpubuf::impl {

/// Of the module's memory, or of a GPU's.
Fd export_range(const Memory &memory, size_t offset, size_t size, bool read_only);

class Attachment {
public:
    /// `size` is the buffer's, as its user knows it.
    Attachment(const Memory &memory, size_t size, std::string_view card, unsigned address_bits);

    /// No slot of `slot_size` bytes may be split on the bus, unless that is 0.
    Attachment(int dmabuf, size_t slot_size, std::string_view card, unsigned address_bits);

    /// From the byte at `offset` to the end of its run of bus addresses.
    [[nodiscard]] gpubuf_bus_range range_at(size_t offset) const;

    /// `direction` is a GPUBUF_SYNC_*.
    void sync(size_t offset, size_t size, uint32_t direction) const;
    void detach();

private:
    struct Range {
        uint64_t offset;
        uint64_t bus_addr;
    };

    void attach_dmabuf(int dmabuf, size_t slot_size);
    void attach(const Fd &device, unsigned long request, void *argument, size_t slot_size);
    void call(unsigned long request, void *argument) const;

    gpubuf_ioc_attach card_;
    size_t size_ = 0;
    PrivateFd fd_; // a child's copy would keep the card running after this process had died
    std::vector<Range> ranges_;
};

} // namespace gpubuf::impl
