/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The ABI of the test-only importer, which tries each thing that a driver can do with a dma-buf. */
#ifndef GPUBUF_IMPORTER_H
#define GPUBUF_IMPORTER_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define IMPORTER_DEVICE_PATH	"/dev/gpubuf_importer"

/* enum dma_data_direction */
#define IMPORTER_BIDIRECTIONAL	0
#define IMPORTER_TO_DEVICE	1
#define IMPORTER_FROM_DEVICE	2

struct importer_map {
	__u32 direction;
	__u32 address_bits;
	__aligned_u64 size;		/* out: the sum of the entries */
	__aligned_u64 first_bus_addr;	/* out */
};

/* The argument is a dma-buf's fd. The file holds it, and mmap() passes through to it. */
#define IMPORTER_IOC_HOLD	_IO('i', 0x00)
/* Each of these undoes what it did before it returns. */
#define IMPORTER_IOC_MAP	_IOWR('i', 0x01, struct importer_map)
#define IMPORTER_IOC_VMAP	_IO('i', 0x02)

#endif /* GPUBUF_IMPORTER_H */
