/* SPDX-License-Identifier: MIT */
/* DMA by devices to and from the module's buffers, and a GPU's. Include <gpubuf/gpubuf.h>. */
#ifndef GPUBUF_C_DMA_H
#define GPUBUF_C_DMA_H

#include <gpubuf/c/buffer.h>

#ifdef __cplusplus
extern "C" {
#endif

/* No process can write through the dma-buf, and drivers can map it only DMA_TO_DEVICE. */
#define GPUBUF_EXPORT_READ_ONLY (1 << 0) /* as in uapi.h */

/*
 * Exports a range as a dma-buf, for a kernel driver or another process. `offset` must be a multiple
 * of the page size, and `size` is rounded up to one. The caller must close `*fd`, and the memory
 * stays allocated until then.
 *
 * Errors: INVALID for an unknown flag, or a range that is empty, misaligned or outside the buffer;
 * UNSUPPORTED unless this process allocated the buffer, from the module or in device memory; and
 * for device memory, if the export is to be read-only, or the GPU cannot export dma-bufs.
 */
int gpubuf_buffer_export(const gpubuf_buffer *buffer, size_t offset, size_t size, uint32_t flags,
                         int *fd);

/* A buffer's DMA mapping for a PCI card that this process drives. It keeps the memory allocated. */
typedef struct gpubuf_attachment gpubuf_attachment;

/*
 * Maps a buffer for DMA by a card. `card` is a PCI address such as "0000:03:00.0" or "03:00.0".
 * `address_bits` is the width of the card's DMA addresses, from 24 to 64.
 *
 * Errors: INVALID for a bad `card` or `address_bits`; NO_DEVICE if there is no such card;
 * PERMISSION without CAP_SYS_RAWIO, or on a locked-down kernel; BUSY if the card is not bound to
 * uio_pci_generic or pci-stub, or VFIO has its IOMMU group; UNREACHABLE if the buffer cannot be
 * mapped within `address_bits`; UNSUPPORTED if this process did not allocate the buffer from the
 * module or in device memory, or the machine has no PCI or copies all DMA through bounce buffers.
 * For device memory, also those of gpubuf_buffer_export() and gpubuf_attachment_create_dmabuf().
 */
int gpubuf_attachment_create(const gpubuf_buffer *buffer, const char *card, unsigned address_bits,
                             gpubuf_attachment **attachment);

/*
 * The same for a dma-buf that any driver has exported. `fd` may be closed afterwards. A dma-buf can
 * be several ranges on the bus. Unless `slot_size` is 0, each range must start at a multiple of it.
 * The sync calls do nothing for it: around the CPU's own accesses, use DMA_BUF_IOCTL_SYNC.
 *
 * Errors: INVALID if `fd` is not a dma-buf; PERMISSION if it is read-only; UNREACHABLE if a slot is
 * split, or the exporter refuses the card; UNSUPPORTED without the module;
 * those of gpubuf_attachment_create().
 */
int gpubuf_attachment_create_dmabuf(int fd, size_t slot_size, const char *card,
                                    unsigned address_bits, gpubuf_attachment **attachment);

/*
 * Unless gpubuf_attachment_detach() was called, this first clears the card's bus mastering, which
 * stops all of its DMA. The same happens if the process dies.
 */
void gpubuf_attachment_destroy(gpubuf_attachment *attachment);

/*
 * Gets the address that the card must use for the byte at `offset`. Each segment is one contiguous
 * range of bus addresses.
 *
 * Errors: INVALID if `offset` is outside the buffer; NO_DEVICE after a detach, or once the card has
 * been unbound or removed.
 */
int gpubuf_attachment_bus_addr(const gpubuf_attachment *attachment, size_t offset,
                               uint64_t *bus_addr);

typedef struct gpubuf_bus_range {
    uint64_t bus_addr;
    uint64_t size;
} gpubuf_bus_range;

/*
 * Gets that address, and how many bytes are contiguous on the bus from there. The next range starts
 * at offset + size.
 *
 * Errors: those of gpubuf_attachment_bus_addr().
 */
int gpubuf_attachment_bus_range(const gpubuf_attachment *attachment, size_t offset,
                                gpubuf_bus_range *range);

/*
 * Call before the card accesses a range.
 *
 * Errors: INVALID if the range is empty or outside the buffer; NO_DEVICE as above.
 */
int gpubuf_attachment_sync_for_device(const gpubuf_attachment *attachment, size_t offset,
                                      size_t size);

/*
 * Call when the card has finished with a range, before the CPU or a GPU uses it.
 *
 * Errors: those of gpubuf_attachment_sync_for_device().
 */
int gpubuf_attachment_sync_for_cpu(const gpubuf_attachment *attachment, size_t offset, size_t size);

/*
 * Removes the DMA mapping without touching the card. Stop the card's DMA to the buffer first.
 *
 * Errors: NO_DEVICE if already detached, or if the card has been unbound or removed.
 */
int gpubuf_attachment_detach(gpubuf_attachment *attachment);

#ifdef __cplusplus
}
#endif

#endif
