// SPDX-License-Identifier: MIT
#include "memory/dma.hpp"

#include "abi/guard.hpp"
#include "buffer.hpp"

#include <gpubuf/uapi.h>

using namespace gpubuf::impl;

GPUBUF_HANDLE(attachment, Attachment);

int gpubuf_buffer_export(const gpubuf_buffer *buffer, size_t offset, size_t size, uint32_t flags,
                         int *fd) {
    return guarded([&] {
        required(fd, "fd") = -1;
        if ((flags & ~GPUBUF_EXPORT_READ_ONLY) != 0) {
            fail(GPUBUF_ERROR_INVALID, "unknown export flags in ", hex_text(flags));
        }
        require_range(offset, size, round_up(object(buffer).size(), page_size()));
        *fd = export_range(object(buffer).memory(), offset, size, flags != 0).release();
    });
}

int gpubuf_attachment_create(const gpubuf_buffer *buffer, const char *card, unsigned address_bits,
                             gpubuf_attachment **attachment) {
    return create(attachment, [&] {
        return new Attachment{object(buffer).memory(), object(buffer).size(),
                              &required(card, "card"), address_bits};
    });
}

int gpubuf_attachment_create_dmabuf(int fd, size_t slot_size, const char *card,
                                    unsigned address_bits, gpubuf_attachment **attachment) {
    return create(attachment, [&] {
        return new Attachment{fd, slot_size, &required(card, "card"), address_bits};
    });
}

void gpubuf_attachment_destroy(gpubuf_attachment *attachment) {
    destroy(attachment);
}

int gpubuf_attachment_bus_addr(const gpubuf_attachment *attachment, size_t offset,
                               uint64_t *bus_addr) {
    return guarded(
        [&] { required(bus_addr, "bus_addr") = object(attachment).range_at(offset).bus_addr; });
}

int gpubuf_attachment_bus_range(const gpubuf_attachment *attachment, size_t offset,
                                gpubuf_bus_range *range) {
    return guarded([&] { required(range, "range") = object(attachment).range_at(offset); });
}

int gpubuf_attachment_sync_for_device(const gpubuf_attachment *attachment, size_t offset,
                                      size_t size) {
    return guarded([&] { object(attachment).sync(offset, size, GPUBUF_SYNC_FOR_DEVICE); });
}

int gpubuf_attachment_sync_for_cpu(const gpubuf_attachment *attachment, size_t offset,
                                   size_t size) {
    return guarded([&] { object(attachment).sync(offset, size, GPUBUF_SYNC_FOR_CPU); });
}

int gpubuf_attachment_detach(gpubuf_attachment *attachment) {
    return guarded([&] { object(attachment).detach(); });
}
