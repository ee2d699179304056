/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * The kernel ABI of /dev/gpubuf. docs/ioctls.md lists every errno.
 *
 * One open file holds at most one buffer. A buffer is segment_count physically
 * contiguous segments that are adjacent in the virtual mapping.
 *
 * Zero a struct before filling it in. Structs only ever grow at the end, and
 * their size is encoded in the ioctl number. A struct shorter than its first
 * version gives EINVAL. One longer than the module's own gives E2BIG, unless
 * the extra bytes are all zero.
 */
#ifndef GPUBUF_UAPI_H
#define GPUBUF_UAPI_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define GPUBUF_DEVICE_PATH	"/dev/gpubuf"
#define GPUBUF_ABI_VERSION	1
#define GPUBUF_LABEL_SIZE	64	/* with the terminating NUL */

/* Segments may be larger than buddy_limit. */
#define GPUBUF_FEATURE_HUGE	(1 << 0)
#define GPUBUF_FEATURE_EXPORT	(1 << 1)
#define GPUBUF_FEATURE_ATTACH	(1 << 2)
/* ATTACH_DMABUF and BUS_RANGES. */
#define GPUBUF_FEATURE_IMPORT	(1 << 3)

/**
 * struct gpubuf_ioc_query - what the module offers. Sizes are in bytes.
 * @flags:	  in: must be 0
 * @abi_version:  GPUBUF_ABI_VERSION
 * @features:	  GPUBUF_FEATURE_*
 * @page_size:	  segment sizes are rounded up to this
 * @max_segments: the most segments in one buffer
 * @buddy_limit:  the largest segment that the page allocator gives
 * @available:	  the kernel's estimate of memory that is available now
 * @total_limit:  the cap on all buffers together
 * @total_used:	  counted against @total_limit, including lingering buffers
 * @user_limit:	  the cap on the caller's effective user
 * @user_used:	  counted against @user_limit, including lingering buffers and alignment padding
 * @lingering:	  in buffers that have no references left, but whose pages are still pinned
 * @reserve_size: set aside at module load. Buffers from it do not count against the caps.
 * @reserve_free: the unused part of the reserve
 */
struct gpubuf_ioc_query {
	__u32 flags;
	__u32 abi_version;
	__aligned_u64 features;
	__u32 page_size;
	__u32 max_segments;
	__aligned_u64 buddy_limit;
	__aligned_u64 available;
	__aligned_u64 total_limit;
	__aligned_u64 total_used;
	__aligned_u64 user_limit;
	__aligned_u64 user_used;
	__aligned_u64 lingering;
	__aligned_u64 reserve_size;
	__aligned_u64 reserve_free;
};

/* Take memory from @node or fail. */
#define GPUBUF_ALLOC_ON_NODE	(1 << 0)
/* Try @node first. With neither flag, the caller's own node is tried first. */
#define GPUBUF_ALLOC_NEAR_NODE	(1 << 1)

/**
 * struct gpubuf_ioc_alloc - a request for a zeroed buffer. All fields are input.
 * @flags:	   GPUBUF_ALLOC_*
 * @segment_count: 1 to max_segments
 * @segment_size:  bytes, rounded up to whole pages
 * @alignment:	   of each segment's physical address: a power of two up to
 *		   1 GiB, or 0 for a page. Above buddy_limit it needs CAP_SYS_RAWIO.
 * @max_phys_addr: the highest physical address that a byte may have, or 0 for
 *		   any. A limit other than 0xffffffff needs CAP_SYS_RAWIO.
 * @node:	   a NUMA node; must be 0 without a flag that uses it
 * @reserved:	   must be 0
 * @label:	   any NUL-terminated text, for listings
 */
struct gpubuf_ioc_alloc {
	__u32 flags;
	__u32 segment_count;
	__aligned_u64 segment_size;
	__aligned_u64 alignment;
	__aligned_u64 max_phys_addr;
	__u32 node;
	__u32 reserved;
	char label[GPUBUF_LABEL_SIZE];
};

#define GPUBUF_SOURCE_BUDDY	1	/* the page allocator */
#define GPUBUF_SOURCE_HUGE	2	/* a range freed by migrating pages away */
#define GPUBUF_SOURCE_RESERVE	3	/* the reserve that was taken at load */

/**
 * struct gpubuf_ioc_segment - one entry of INFO's list. This struct never grows.
 * @phys_addr:	with GPUBUF_INFO_PHYS_ADDR, otherwise 0. Not a bus address.
 * @node:	the NUMA node
 * @source:	GPUBUF_SOURCE_*
 */
struct gpubuf_ioc_segment {
	__aligned_u64 phys_addr;
	__u32 node;
	__u32 source;
};

/* Fill in phys_addr. Needs CAP_SYS_RAWIO. */
#define GPUBUF_INFO_PHYS_ADDR	(1 << 0)

/**
 * struct gpubuf_ioc_info - the buffer that a file holds
 * @flags:	   in: GPUBUF_INFO_*
 * @capacity:	   in: entries that @segments has room for; may be 0
 * @segments:	   in: pointer to an array of struct gpubuf_ioc_segment, which
 *		   gets the first min(@capacity, @segment_count) entries
 * @id:		   never 0, and never reused while the module stays loaded
 * @segment_size:  bytes, as rounded
 * @segment_count: the capacity that the whole list needs
 * @owner_uid:	   the effective user who allocated it
 * @label:	   as given to ALLOC
 */
struct gpubuf_ioc_info {
	__u32 flags;
	__u32 capacity;
	__aligned_u64 segments;
	__aligned_u64 id;
	__aligned_u64 segment_size;
	__u32 segment_count;
	__u32 owner_uid;
	char label[GPUBUF_LABEL_SIZE];
};

/* The buffer has no references left, but something still pins its pages. */
#define GPUBUF_STATE_LINGERING	(1 << 0)

/**
 * struct gpubuf_ioc_list - the next buffer. Root sees all buffers, and other users their own.
 * @flags:	   in: must be 0
 * @state:	   GPUBUF_STATE_*
 * @id:		   in: the id from the previous call, or 0 to start. out: the next buffer's id
 * @segment_size:  bytes
 * @segment_count: segments
 * @source:	   GPUBUF_SOURCE_*, of the last segment
 * @owner_uid:	   the effective user who allocated it
 * @owner_pid:	   the allocating process, which may have ended; 0 if in another namespace
 * @owner_name:	   that process's name, NUL-terminated
 * @label:	   as given to ALLOC
 */
struct gpubuf_ioc_list {
	__u32 flags;
	__u32 state;
	__aligned_u64 id;
	__aligned_u64 segment_size;
	__u32 segment_count;
	__u32 source;
	__u32 owner_uid;
	__u32 owner_pid;
	char owner_name[16];
	char label[GPUBUF_LABEL_SIZE];
};

/* No process can write through the dma-buf, and drivers can map it only DMA_TO_DEVICE. */
#define GPUBUF_EXPORT_READ_ONLY	(1 << 0)

/**
 * struct gpubuf_ioc_export - a range to export as a dma-buf. The ioctl returns its fd.
 * @flags:	GPUBUF_EXPORT_*
 * @reserved:	must be 0
 * @offset:	in bytes, a multiple of the page size
 * @size:	in bytes, a multiple of the page size
 */
struct gpubuf_ioc_export {
	__u32 flags;
	__u32 reserved;
	__aligned_u64 offset;
	__aligned_u64 size;
};

/**
 * struct gpubuf_ioc_attach - a card to map the buffer for. The ioctl returns an attachment fd.
 * @flags:	  must be 0
 * @address_bits: the width of the card's DMA addresses: 24 to 64
 * @pci_domain:	  the card's address, as in "domain:bus:device.function"
 * @pci_bus:	  see @pci_domain
 * @pci_device:	  see @pci_domain
 * @pci_function: see @pci_domain
 * @reserved:	  must be 0
 */
struct gpubuf_ioc_attach {
	__u32 flags;
	__u32 address_bits;
	__u32 pci_domain;
	__u8 pci_bus;
	__u8 pci_device;
	__u8 pci_function;
	__u8 reserved;
};

/**
 * struct gpubuf_ioc_attach_dmabuf - as ATTACH, but for a dma-buf that any driver has exported.
 * The file need not hold a buffer.
 * @fd:		the dma-buf, open for writing. It may be closed afterwards.
 * @reserved:	must be 0
 * @card:	as for ATTACH. It is last, so that both structs can grow.
 */
struct gpubuf_ioc_attach_dmabuf {
	__s32 fd;
	__u32 reserved;
	struct gpubuf_ioc_attach card;
};

/**
 * struct gpubuf_ioc_bus_range - bytes that are contiguous on the bus. This struct never grows.
 * @bus_addr:	of the first
 * @size:	not 0
 */
struct gpubuf_ioc_bus_range {
	__aligned_u64 bus_addr;
	__aligned_u64 size;
};

/**
 * struct gpubuf_ioc_bus_ranges - where the attached memory is on the bus, from first byte to last
 * @flags:	 in: must be 0
 * @capacity:	 in: entries that @ranges has room for; may be 0
 * @ranges:	 in: pointer to an array of struct gpubuf_ioc_bus_range, which
 *		 gets the first min(@capacity, @range_count) entries
 * @size:	 of all ranges together
 * @range_count: the capacity that the whole list needs
 * @reserved:	 in: must be 0
 */
struct gpubuf_ioc_bus_ranges {
	__u32 flags;
	__u32 capacity;
	__aligned_u64 ranges;
	__aligned_u64 size;
	__u32 range_count;
	__u32 reserved;
};

/**
 * struct gpubuf_ioc_bus_addrs - each segment's bus address. A segment is contiguous on the bus.
 * @flags:	   in: must be 0
 * @capacity:	   in: entries that @bus_addrs has room for; may be 0
 * @bus_addrs:	   in: pointer to an array of __u64, which gets the first
 *		   min(@capacity, @segment_count) addresses
 * @segment_size:  bytes
 * @segment_count: the capacity that the whole list needs
 * @reserved:	   in: must be 0
 */
struct gpubuf_ioc_bus_addrs {
	__u32 flags;
	__u32 capacity;
	__aligned_u64 bus_addrs;
	__aligned_u64 segment_size;
	__u32 segment_count;
	__u32 reserved;
};

#define GPUBUF_SYNC_FOR_CPU	(1 << 0)	/* the card has finished with the range */
#define GPUBUF_SYNC_FOR_DEVICE	(1 << 1)	/* the card is about to use it */

/**
 * struct gpubuf_ioc_sync - synchronizes a range of bytes for access by the CPU or the card
 * @flags:	one GPUBUF_SYNC_*
 * @reserved:	must be 0
 * @offset:	in the buffer
 * @size:	not 0
 */
struct gpubuf_ioc_sync {
	__u32 flags;
	__u32 reserved;
	__aligned_u64 offset;
	__aligned_u64 size;
};

#define GPUBUF_IOC_MAGIC	0xBF

#define GPUBUF_IOC_QUERY	_IOWR(GPUBUF_IOC_MAGIC, 0x00, struct gpubuf_ioc_query)
#define GPUBUF_IOC_ALLOC	_IOW(GPUBUF_IOC_MAGIC, 0x01, struct gpubuf_ioc_alloc)
/* The argument is a flags value, and must be 0. */
#define GPUBUF_IOC_FREE		_IO(GPUBUF_IOC_MAGIC, 0x02)
#define GPUBUF_IOC_INFO		_IOWR(GPUBUF_IOC_MAGIC, 0x03, struct gpubuf_ioc_info)
#define GPUBUF_IOC_LIST		_IOWR(GPUBUF_IOC_MAGIC, 0x04, struct gpubuf_ioc_list)
#define GPUBUF_IOC_EXPORT	_IOW(GPUBUF_IOC_MAGIC, 0x05, struct gpubuf_ioc_export)
#define GPUBUF_IOC_ATTACH	_IOW(GPUBUF_IOC_MAGIC, 0x06, struct gpubuf_ioc_attach)
#define GPUBUF_IOC_ATTACH_DMABUF _IOW(GPUBUF_IOC_MAGIC, 0x07, struct gpubuf_ioc_attach_dmabuf)

/* On an attachment fd. */
#define GPUBUF_IOC_BUS_ADDRS	_IOWR(GPUBUF_IOC_MAGIC, 0x20, struct gpubuf_ioc_bus_addrs)
#define GPUBUF_IOC_SYNC		_IOW(GPUBUF_IOC_MAGIC, 0x21, struct gpubuf_ioc_sync)
/* Stop the card's DMA before calling this. The argument is a flags value, and must be 0. */
#define GPUBUF_IOC_DETACH	_IO(GPUBUF_IOC_MAGIC, 0x22)
#define GPUBUF_IOC_BUS_RANGES	_IOWR(GPUBUF_IOC_MAGIC, 0x23, struct gpubuf_ioc_bus_ranges)

#endif /* GPUBUF_UAPI_H */
