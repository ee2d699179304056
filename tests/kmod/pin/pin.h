/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The ABI of the test-only pin module. One open file holds one pin, until it is closed. */
#ifndef GPUBUF_PIN_H
#define GPUBUF_PIN_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define PIN_DEVICE_PATH	"/dev/gpubuf_pin"

/* Whole pages of the caller's address space. */
struct pin_range {
	__aligned_u64 address;
	__aligned_u64 size;
};

/* Pin the range. read() and write() then reach its pages as a device would, with no mapping. */
#define PIN_IOC_PIN	_IOW('p', 0x00, struct pin_range)

#endif /* GPUBUF_PIN_H */
