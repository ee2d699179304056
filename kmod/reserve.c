// SPDX-License-Identifier: GPL-2.0
/*
 * Memory taken at load, while long runs are still easy to find, and handed out
 * in granules. It is one region if the machine has such a run, and else several.
 *
 * A granule is zeroed at load and when its buffer is freed, so taking it costs
 * nothing. If the caller is killed meanwhile, the next taker finishes that.
 */

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/bitmap.h>
#include <linux/ctype.h>
#include <linux/moduleparam.h>
#include <linux/mutex.h>
#include <linux/overflow.h>
#include <linux/slab.h>
#include <linux/string.h>

#include "gpubuf.h"

/* Splitting a request further than this would make a reserve that serves no one. */
#define MIN_REGION_GRANULES	16UL

struct region {
	struct list_head entry;
	unsigned long pfn;
	unsigned long granules;
	unsigned long *used;	/* guarded by reserve_lock */
	unsigned long *clean;	/* all zeros; changed atomically, by a granule's user */
	unsigned long bits[];
};

static DEFINE_MUTEX(reserve_lock);
static LIST_HEAD(regions);		/* constant while the device exists */
static unsigned long free_granules;	/* guarded by reserve_lock */

static unsigned long long reserve;

/* "2G", "2g", "2GB", "2GiB" or "2147483648". memparse() would pass "1.5G" as 1. */
static int size_set(const char *text, const struct kernel_param *kp)
{
	static const char units[] = "kmgt";
	size_t digits = strspn(text, "0123456789");
	const char *rest = text + digits;
	const char *unit = *rest ? strchr(units, tolower(*rest)) : NULL;
	unsigned long long count, bytes;
	char number[21];

	if (unit)
		rest += 1 + (tolower(rest[1]) == 'i');
	if (tolower(*rest) == 'b')
		rest++;
	if (!digits || *skip_spaces(rest))
		return -EINVAL;

	if (digits >= sizeof(number))
		return -ERANGE;
	strscpy(number, text, digits + 1);
	if (kstrtoull(number, 10, &count) ||
	    check_shl_overflow(count, unit ? 10 * (unit - units + 1) : 0, &bytes))
		return -ERANGE;

	*(unsigned long long *)kp->arg = bytes;
	return 0;
}

static const struct kernel_param_ops size_ops = {
	.set = size_set,
	.get = param_get_ullong,
};

module_param_cb(reserve, &size_ops, &reserve, 0444);
MODULE_PARM_DESC(reserve, "Memory to set aside at load for large buffers, such as 2G (default 0)");

static int reserve_node = NUMA_NO_NODE;
module_param(reserve_node, int, 0444);
MODULE_PARM_DESC(reserve_node, "The NUMA node of the reserve (default -1: any)");

static unsigned long granule_pfn(const struct region *region, unsigned long granule)
{
	return region->pfn + granule * GPUBUF_GRANULE_PAGES;
}

static struct region *region_of(unsigned long pfn)
{
	struct region *region;

	list_for_each_entry(region, &regions, entry)
		if (pfn >= region->pfn && pfn < granule_pfn(region, region->granules))
			return region;
	return NULL;
}

static void take_from_region(struct region *region, struct gpubuf_buffer *buf,
			     const struct gpubuf_request *req)
{
	unsigned long align_mask = gpubuf_granules(req->align_pages) - 1;
	unsigned long count = gpubuf_granules(buf->seg_pages);
	unsigned long at = 0, pfn;

	while (buf->nr_segs < req->nr_segs) {
		at = bitmap_find_next_zero_area_off(region->used, region->granules, at, count,
						    align_mask,
						    gpubuf_granules(region->pfn) & align_mask);
		pfn = granule_pfn(region, at);
		if (at + count > region->granules || pfn + buf->seg_pages > req->limit_pfn)
			return;

		bitmap_set(region->used, at, count);
		free_granules -= count;
		buf->segs[buf->nr_segs++] = (struct gpubuf_segment){ pfn, GPUBUF_SOURCE_RESERVE };
	}
}

static int clean_granule(void *data, unsigned long granule)
{
	struct region *region = data;

	if (!test_bit(granule, region->clean)) {
		gpubuf_zero_pages(granule_pfn(region, granule), GPUBUF_GRANULE_PAGES);
		set_bit(granule, region->clean);
	}
	return 0;
}

/* Where granule number @index of @buf is, as gpubuf_run_on_granules() counts them. */
static struct region *locate(const struct gpubuf_buffer *buf, unsigned long index,
			     unsigned long *granule)
{
	unsigned long per_segment = gpubuf_granules(buf->seg_pages);
	unsigned long pfn = buf->segs[index / per_segment].pfn;
	struct region *region = region_of(pfn);

	*granule = gpubuf_granules(pfn - region->pfn) + index % per_segment;
	return region;
}

static int clean_granule_of(void *buf, unsigned long index)
{
	unsigned long granule;
	struct region *region = locate(buf, index, &granule);

	return clean_granule(region, granule);
}

static int use_granule_of(void *buf, unsigned long index)
{
	unsigned long granule;
	struct region *region = locate(buf, index, &granule);

	clean_granule(region, granule);
	clear_bit(granule, region->clean);
	return 0;
}

/* Fills @buf with zeroed segments. After an error, gpubuf_segments_free() takes those it got. */
int gpubuf_reserve_alloc(struct gpubuf_buffer *buf, const struct gpubuf_request *req,
			 bool any_node)
{
	struct region *region;

	mutex_lock(&reserve_lock);
	if (gpubuf_granules(buf->seg_pages) * req->nr_segs <= free_granules) {
		list_for_each_entry(region, &regions, entry)
			if (any_node || pfn_to_nid(region->pfn) == req->node)
				take_from_region(region, buf, req);
	}
	mutex_unlock(&reserve_lock);

	return buf->nr_segs < req->nr_segs ? -ENOMEM : gpubuf_run_on_granules(buf, use_granule_of);
}

void gpubuf_reserve_free(struct gpubuf_buffer *buf)
{
	unsigned long granule, count = gpubuf_granules(buf->seg_pages);
	unsigned int i;

	gpubuf_run_on_granules(buf, clean_granule_of);

	mutex_lock(&reserve_lock);
	for (i = 0; i < buf->nr_segs; i++) {
		struct region *region = locate(buf, i * count, &granule);

		bitmap_clear(region->used, granule, count);
		free_granules += count;
	}
	mutex_unlock(&reserve_lock);
}

void gpubuf_reserve_query(struct gpubuf_ioc_query *query)
{
	query->reserve_size = ALIGN(reserve, gpubuf_bytes(GPUBUF_GRANULE_PAGES));
	mutex_lock(&reserve_lock);
	query->reserve_free = gpubuf_bytes(free_granules * GPUBUF_GRANULE_PAGES);
	mutex_unlock(&reserve_lock);
}

static int add_region(struct gpubuf_request *req, unsigned long granules)
{
	size_t longs = BITS_TO_LONGS(granules);
	struct gpubuf_segment run;
	unsigned int nr_runs = 0;
	struct region *region;
	int err;

	region = kvzalloc(struct_size(region, bits, 2 * longs), GPUBUF_GFP);
	if (!region)
		return -ENOMEM;

	req->seg_pages = granules * GPUBUF_GRANULE_PAGES;
	err = gpubuf_huge_take(req, &run, &nr_runs);
	if (err) {
		kvfree(region);
		return err;
	}

	region->pfn = run.pfn;
	region->granules = granules;
	region->used = region->bits;
	region->clean = region->bits + longs;
	if (gpubuf_contig_is_zeroed())
		bitmap_fill(region->clean, granules);
	list_add_tail(&region->entry, &regions);
	free_granules += granules;

	return gpubuf_run_parallel(&(struct gpubuf_jobs) {
		.run = clean_granule,
		.data = region,
		.count = granules,
		.nr_pages = req->seg_pages,
		.node = pfn_to_nid(run.pfn),
	});
}

static int add_regions(struct gpubuf_request *req)
{
	unsigned long wanted = gpubuf_granules(req->seg_pages);
	unsigned long granules = wanted;
	int err;

	if (!gpubuf_has_room(req, 1))
		return -ENOMEM;

	while (free_granules < wanted) {
		granules = min(granules, wanted - free_granules);
		err = add_region(req, granules);
		if (err == -ENOMEM && granules > MIN_REGION_GRANULES)
			granules -= granules / 4;
		else if (err)
			return err;
	}
	return 0;
}

int gpubuf_reserve_init(void)
{
	struct gpubuf_request req = {
		.seg_pages = (reserve >> PAGE_SHIFT) + !PAGE_ALIGNED(reserve),
		.nr_segs = 1,
		.align_pages = 1,
		.limit_pfn = ULONG_MAX,
		.strict_node = reserve_node != NUMA_NO_NODE,
	};
	int err;

	req.node = req.strict_node ? reserve_node : numa_mem_id();
	if ((unsigned int)req.node >= nr_node_ids || !node_state(req.node, N_MEMORY)) {
		pr_err("reserve_node=%d: no such node has memory\n", reserve_node);
		return -ENODEV;
	}
	if (!reserve)
		return 0;

	err = add_regions(&req);
	if (err) {
		pr_err("cannot reserve %llu MiB: ask for less, or load the module at boot\n",
		       reserve >> 20);
		gpubuf_reserve_exit();
	}
	return err;
}

void gpubuf_reserve_exit(void)
{
	struct region *region, *next;

	list_for_each_entry_safe(region, next, &regions, entry) {
		gpubuf_put_pages(region->pfn, region->granules * GPUBUF_GRANULE_PAGES);
		list_del(&region->entry);
		kvfree(region);
	}
}
