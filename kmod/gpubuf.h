/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the module's files share.
 *
 * Lock order:
 *
 *   mmap_lock
 *     gpubuf_file.lock
 *       scan_lock (huge.c)
 *       linger_lock (buffer.c)
 *         account_lock (account.c)
 *
 * mmap() takes all of them under mmap_lock, so user memory is never touched
 * while one is held.
 */
#ifndef GPUBUF_INTERNAL_H
#define GPUBUF_INTERNAL_H

#include <linux/kref.h>
#include <linux/list.h>
#include <linux/mm.h>
#include <linux/sizes.h>
#include <linux/uidgid.h>

#include <gpubuf/uapi.h>

#include "compat.h"

#define GPUBUF_MAX_SEGMENTS	4096
#define GPUBUF_MAX_ALIGNMENT	SZ_1G

/* The first page that a 32-bit card cannot reach. */
#define GPUBUF_PFN_4G		(1UL << (32 - PAGE_SHIFT))

/**
 * struct gpubuf_request - a checked ALLOC
 * @seg_pages:	 pages in each segment
 * @nr_segs:	 segments
 * @align_pages: a power of two
 * @limit_pfn:	 every page lies below this
 * @node:	 an online node, which is tried first
 * @strict_node: no other node will do
 * @label:	 NUL-terminated
 */
struct gpubuf_request {
	u64 seg_pages;
	unsigned int nr_segs;
	unsigned long align_pages;
	unsigned long limit_pfn;
	int node;
	bool strict_node;
	const char *label;
};

/* A run of order-0 pages. The module owns one reference to each. */
struct gpubuf_segment {
	unsigned long pfn;
	u32 source;
};

/* The part of a buffer that a mapping's offsets count from. */
struct gpubuf_range {
	struct gpubuf_buffer *buf;
	pgoff_t first;
	pgoff_t nr_pages;
};

/**
 * struct gpubuf_buffer - segments that map back to back
 * @ref:	files and mappings. Pins are counted on the pages instead.
 * @entry:	on the lingering list, once @ref is zero
 * @idle_pages:	once @ref is zero, how many leading pages are known unpinned
 * @whole:	the range that covers the buffer
 * @account:	who is charged
 * @id:		unique while the module is loaded
 * @label:	user's text: escape it in any listing
 * @seg_pages:	pages in each segment
 * @nr_segs:	entries of @segs that hold pages
 * @segs:	the segments
 *
 * Everything from @whole on is constant once the buffer has been created.
 */
struct gpubuf_buffer {
	struct kref ref;
	struct list_head entry;
	pgoff_t idle_pages;
	struct gpubuf_range whole;
	struct gpubuf_account *account;
	u64 id;
	char label[GPUBUF_LABEL_SIZE];
	unsigned long seg_pages;
	unsigned int nr_segs;
	struct gpubuf_segment segs[];
};

static inline struct page *gpubuf_page(const struct gpubuf_buffer *buf, pgoff_t index)
{
	return pfn_to_page(buf->segs[index / buf->seg_pages].pfn + index % buf->seg_pages);
}

static inline u64 gpubuf_bytes(unsigned long nr_pages)
{
	return (u64)nr_pages << PAGE_SHIFT;
}

/* account.c */
struct gpubuf_account *gpubuf_charge(u64 nr_pages);
void gpubuf_uncharge(struct gpubuf_account *account, unsigned long nr_pages);
kuid_t gpubuf_account_uid(const struct gpubuf_account *account);
void gpubuf_account_query(struct gpubuf_ioc_query *query);

/* buffer.c */
struct gpubuf_buffer *gpubuf_buffer_create(const struct gpubuf_request *req);
void gpubuf_buffer_get(struct gpubuf_buffer *buf);
void gpubuf_buffer_put(struct gpubuf_buffer *buf);
u64 gpubuf_lingering_bytes(void);
void gpubuf_buffer_exit(void);

/* huge.c */
int gpubuf_huge_alloc(struct gpubuf_buffer *buf, const struct gpubuf_request *req);

/* mmap.c */
int gpubuf_range_mmap(struct gpubuf_range *range, struct vm_area_struct *vma);

/* segment.c */
int gpubuf_segments_alloc(struct gpubuf_buffer *buf, const struct gpubuf_request *req);
void gpubuf_segments_free(struct gpubuf_buffer *buf);
bool gpubuf_zone_suits(struct zone *zone, const struct gpubuf_request *req);
bool gpubuf_has_room(const struct gpubuf_request *req, unsigned int nr_segs);
int gpubuf_zero_pages(unsigned long pfn, unsigned long nr_pages);
void gpubuf_put_pages(unsigned long pfn, unsigned long nr_pages);

/* Every zone of every node, nearest to @node first. */
#define gpubuf_for_each_zone(ref, node) \
	for (ref = node_zonelist(node, GFP_KERNEL)->_zonerefs; ref->zone; ref++)

#endif /* GPUBUF_INTERNAL_H */
