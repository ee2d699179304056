/* SPDX-License-Identifier: MIT */
/* Pointing devices at a buffer of the module's. Include <gpubuf/gpubuf.h>. */
#ifndef GPUBUF_C_DMA_H
#define GPUBUF_C_DMA_H

#include <gpubuf/c/buffer.h>

#ifdef __cplusplus
extern "C" {
#endif

/* No process can write through the dma-buf, and drivers can map it only DMA_TO_DEVICE. */
#define GPUBUF_EXPORT_READ_ONLY (1 << 0) /* as in uapi.h */

/*
 * A range as a dma-buf, for a kernel driver or another process. `offset` is whole pages, and `size`
 * is rounded up to them. The caller closes `*fd`, which keeps the memory until then.
 */
int gpubuf_buffer_export(const gpubuf_buffer *buffer, size_t offset, size_t size, uint32_t flags,
                         int *fd);

/* A buffer mapped for a PCI card that this process drives. It keeps the memory. */
typedef struct gpubuf_attachment gpubuf_attachment;

/*
 * `card` is a PCI address such as "0000:03:00.0" or "03:00.0", bound to uio_pci_generic or
 * pci-stub. It drives `address_bits` bits of address, from 24 to 64. Needs CAP_SYS_RAWIO.
 */
int gpubuf_attachment_create(const gpubuf_buffer *buffer, const char *card, unsigned address_bits,
                             gpubuf_attachment **attachment);

/* Unless it was detached, this first clears the card's bus mastering, as the process's death does.
 */
void gpubuf_attachment_destroy(gpubuf_attachment *attachment);

/* The address to give the card for the byte at `offset`. Each segment is one range on the bus. */
int gpubuf_attachment_bus_addr(const gpubuf_attachment *attachment, size_t offset,
                               uint64_t *bus_addr);

/* Call before the card uses a range. */
int gpubuf_attachment_sync_for_device(const gpubuf_attachment *attachment, size_t offset,
                                      size_t size);

/* Call when the card has finished with a range, before the CPU or a GPU uses it. */
int gpubuf_attachment_sync_for_cpu(const gpubuf_attachment *attachment, size_t offset, size_t size);

/* The caller's word that the card has stopped using the buffer. The card itself is left alone. */
int gpubuf_attachment_detach(gpubuf_attachment *attachment);

#ifdef __cplusplus
}
#endif

#endif
