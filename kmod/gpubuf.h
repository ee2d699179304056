/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the module's files share.
 *
 * Calls go one way. A file calls only those on lower lines:
 *
 *   main.c
 *   device.c
 *   attach.c, export.c
 *   bus.c
 *   import.c
 *   dma.c, mmap.c
 *   buffer.c
 *   list.c, segment.c
 *   account.c, reserve.c
 *   huge.c
 *   pages.c, parallel.c
 *
 * Lock order:
 *
 *   mmap_lock
 *     gpubuf_file.lock
 *       scan_lock (huge.c)
 *       linger_lock (buffer.c)
 *         account_lock (account.c), reserve_lock (reserve.c), the list's xa_lock
 *
 *   a card's device lock
 *     attachment.lock (attach.c)
 *       attachments_lock, an imported dma-buf's reservation lock
 *     linger_lock
 *
 * User memory is never touched while one of ours is held.
 */
#ifndef GPUBUF_INTERNAL_H
#define GPUBUF_INTERNAL_H

#include <linux/kref.h>
#include <linux/list.h>
#include <linux/mm.h>
#include <linux/sched.h>
#include <linux/sizes.h>
#include <linux/uidgid.h>

#include <gpubuf/uapi.h>

#include "compat.h"

struct device;
struct sg_table;
struct seq_file;

#define GPUBUF_MAX_SEGMENTS	4096
#define GPUBUF_MAX_ALIGNMENT	SZ_1G

/* What the huge scan aligns runs to, and the reserve hands out in. */
#define GPUBUF_GRANULE_PAGES	((unsigned long)SZ_2M >> PAGE_SHIFT)

/* The page allocator's largest block on x86-64. With larger pages, it is up to 512 MiB. */
#define GPUBUF_SMALL_PAGES	((unsigned long)SZ_4M >> PAGE_SHIFT)

/* The first page that a 32-bit card cannot reach. */
#define GPUBUF_PFN_4G		(1UL << (32 - PAGE_SHIFT))

/* For whatever a call allocates: it fails, and neither logs nor calls the out-of-memory killer. */
#define GPUBUF_GFP		(GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)
#define GPUBUF_GFP_ACCOUNT	(GPUBUF_GFP | __GFP_ACCOUNT)

/*
 * Several devices may map a buffer at once. The DMA API allows that only to those
 * who synchronize for themselves.
 */
#define GPUBUF_DMA_SHARED	DMA_ATTR_SKIP_CPU_SYNC

/**
 * struct gpubuf_request - a checked ALLOC
 * @seg_pages:	 pages in each segment
 * @nr_segs:	 segments
 * @align_pages: a power of two
 * @limit_pfn:	 every page lies below this
 * @node:	 an online node, which is tried first
 * @named_node:	 the caller chose @node
 * @strict_node: no other node will do
 * @label:	 NUL-terminated
 */
struct gpubuf_request {
	u64 seg_pages;
	unsigned int nr_segs;
	unsigned long align_pages;
	unsigned long limit_pfn;
	int node;
	bool named_node;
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
 * @ref:	files, mappings, dma-bufs and attachments. Pins are counted on the pages.
 * @entry:	on the lingering list, once @ref is zero
 * @idle_pages:	once @ref is zero, how many leading pages are known unpinned
 * @whole:	the range that covers the buffer
 * @account:	who is charged; NULL if the buffer is from the reserve
 * @gap_pages:	charged to @account besides the buffer's own: see gpubuf_charge_gaps()
 * @uid:	who allocated it
 * @pid:	in which process
 * @comm:	that process's name: user's text, like @label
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
	unsigned long gap_pages;
	kuid_t uid;
	struct pid *pid;
	char comm[TASK_COMM_LEN];
	unsigned long id;
	char label[GPUBUF_LABEL_SIZE];
	unsigned long seg_pages;
	unsigned int nr_segs;
	struct gpubuf_segment segs[];
};

/**
 * struct gpubuf_bus_map - a buffer, or another driver's dma-buf, mapped for a card
 * @dev:	the card
 * @size:	bytes
 * @ranges:	on the bus, in the memory's order: one for each segment of @buf. They outlast
 *		the mapping, and its owner frees them.
 * @nr_ranges:	entries of @ranges
 * @buf:	the memory, unless it is @dmabuf
 * @dmabuf:	the memory, unless it is @buf
 * @importer:	our attachment to @dmabuf
 * @table:	its mapping, which may have no pages
 */
struct gpubuf_bus_map {
	struct device *dev;
	u64 size;
	struct gpubuf_ioc_bus_range *ranges;
	unsigned int nr_ranges;
	struct gpubuf_buffer *buf;
	struct dma_buf *dmabuf;
	struct dma_buf_attachment *importer;
	struct sg_table *table;
};

typedef int gpubuf_job_fn(void *data, unsigned long index);

/**
 * struct gpubuf_jobs - work that several CPUs can share
 * @run:	does one job, on any thread, and returns 0 or an error
 * @data:	for @run
 * @count:	jobs, which are numbered from 0
 * @nr_pages:	whose zeroing would take as long as all the jobs
 * @node:	where the jobs' memory is
 */
struct gpubuf_jobs {
	gpubuf_job_fn *run;
	void *data;
	unsigned long count;
	unsigned long nr_pages;
	int node;
};

static inline struct page *gpubuf_page(const struct gpubuf_buffer *buf, pgoff_t index)
{
	return pfn_to_page(buf->segs[index / buf->seg_pages].pfn + index % buf->seg_pages);
}

static inline u64 gpubuf_bytes(unsigned long nr_pages)
{
	return (u64)nr_pages << PAGE_SHIFT;
}

static inline unsigned long gpubuf_granules(unsigned long nr_pages)
{
	return DIV_ROUND_UP(nr_pages, GPUBUF_GRANULE_PAGES);
}

/* A buffer has segments of both buddy and huge only if the first of them ran out. */
static inline u32 gpubuf_source(const struct gpubuf_buffer *buf)
{
	return buf->segs[buf->nr_segs - 1].source;
}

/* How many pages from @index on are physically contiguous, up to @end. */
static inline unsigned long gpubuf_run_pages(const struct gpubuf_buffer *buf, pgoff_t index,
					     pgoff_t end)
{
	return min(end - index, buf->seg_pages - index % buf->seg_pages);
}

static inline bool gpubuf_fits_buddy(const struct gpubuf_request *req)
{
	return req->seg_pages <= GPUBUF_BUDDY_PAGES && req->align_pages <= GPUBUF_BUDDY_PAGES;
}

/* account.c */
int gpubuf_charge(struct gpubuf_buffer *buf);
int gpubuf_charge_gaps(struct gpubuf_buffer *buf, unsigned long align_pages);
void gpubuf_uncharge(struct gpubuf_buffer *buf);
void gpubuf_account_query(struct gpubuf_ioc_query *query);

/* attach.c */
#ifdef CONFIG_PCI
int gpubuf_attach(struct gpubuf_buffer *buf, struct dma_buf *dmabuf,
		  const struct gpubuf_ioc_attach *arg);
int gpubuf_attach_init(void);
void gpubuf_attach_exit(void);
#else
static inline int gpubuf_attach(struct gpubuf_buffer *buf, struct dma_buf *dmabuf,
				const struct gpubuf_ioc_attach *arg)
{
	return -EOPNOTSUPP;
}

static inline int gpubuf_attach_init(void) { return 0; }
static inline void gpubuf_attach_exit(void) { }
#endif

/* buffer.c */
struct gpubuf_buffer *gpubuf_buffer_create(const struct gpubuf_request *req);
void gpubuf_buffer_get(struct gpubuf_buffer *buf);
void gpubuf_buffer_put(struct gpubuf_buffer *buf);
u64 gpubuf_lingering_bytes(void);
void gpubuf_buffer_exit(void);

/* bus.c */
int gpubuf_bus_map(struct gpubuf_bus_map *map, u64 dma_mask);
void gpubuf_bus_unmap(struct gpubuf_bus_map *map);
void gpubuf_bus_put_memory(struct gpubuf_bus_map *map);
void gpubuf_bus_sync(struct gpubuf_bus_map *map, u64 offset, u64 size, bool for_cpu);

/* device.c */
extern const struct file_operations gpubuf_fops;

/* dma.c */
bool gpubuf_dma_is_translated(struct device *dev);
int gpubuf_dma_check_direct(struct device *dev, struct page *page);
int gpubuf_dma_check(struct device *dev, const struct gpubuf_range *range);

/* export.c */
int gpubuf_export(struct gpubuf_buffer *buf, const struct gpubuf_ioc_export *arg);

/* huge.c */
int gpubuf_huge_take(const struct gpubuf_request *req, struct gpubuf_segment *segs,
		     unsigned int *nr_segs);

/* import.c */
int gpubuf_import_map(struct gpubuf_bus_map *map, u64 dma_mask);
void gpubuf_import_unmap(struct gpubuf_bus_map *map);

/* list.c */
int gpubuf_list_add(struct gpubuf_buffer *buf);
void gpubuf_list_remove(struct gpubuf_buffer *buf);
int gpubuf_list_next(struct gpubuf_ioc_list *entry);
void gpubuf_show_fdinfo(struct seq_file *m, const struct gpubuf_buffer *buf);
int gpubuf_list_init(void);
void gpubuf_list_exit(void);

/* mmap.c */
int gpubuf_range_mmap(struct gpubuf_range *range, struct vm_area_struct *vma);

/* pages.c */
bool gpubuf_zone_suits(struct zone *zone, const struct gpubuf_request *req);
unsigned long gpubuf_zone_room(struct zone *zone, const struct gpubuf_request *req);
bool gpubuf_has_room(const struct gpubuf_request *req, unsigned int nr_segs);
bool gpubuf_has_room_to_map(unsigned long nr_pages);
void gpubuf_zero_pages(unsigned long pfn, unsigned long nr_pages);
void gpubuf_put_pages(unsigned long pfn, unsigned long nr_pages);

/* parallel.c */
int gpubuf_run_parallel(const struct gpubuf_jobs *jobs);
int gpubuf_run_on_granules(struct gpubuf_buffer *buf, gpubuf_job_fn *run);
int gpubuf_parallel_init(void);
void gpubuf_parallel_exit(void);

/* reserve.c */
int gpubuf_reserve_alloc(struct gpubuf_buffer *buf, const struct gpubuf_request *req,
			 bool any_node);
void gpubuf_reserve_free(struct gpubuf_buffer *buf);
void gpubuf_reserve_query(struct gpubuf_ioc_query *query);
int gpubuf_reserve_init(void);
void gpubuf_reserve_exit(void);

/* segment.c */
int gpubuf_segments_alloc(struct gpubuf_buffer *buf, const struct gpubuf_request *req);
void gpubuf_segments_free(struct gpubuf_buffer *buf);

/* Every zone of every node, nearest to @node first. Hotplug rewrites the list in place. */
#define gpubuf_for_each_zone(z, ref, node) \
	for (ref = node_zonelist(node, GFP_KERNEL)->_zonerefs; (z = READ_ONCE(ref->zone)); ref++)

#endif /* GPUBUF_INTERNAL_H */
