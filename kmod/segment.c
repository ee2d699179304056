// SPDX-License-Identifier: GPL-2.0
/*
 * Where a buffer's pages come from, and how they go back.
 *
 * They are always order-0 pages outside ZONE_MOVABLE and CMA: a long-term pin
 * of a movable page that cannot be migrated retries until its process is killed.
 */

#include <linux/log2.h>
#include <linux/sched/signal.h>

#include "gpubuf.h"

static unsigned long block_pages(const struct gpubuf_request *req)
{
	return roundup_pow_of_two(max_t(unsigned long, req->seg_pages, req->align_pages));
}

/* Returns -ERANGE if the block lay past the limit: the allocator knows only zones. */
static int take_block(struct gpubuf_buffer *buf, const struct gpubuf_request *req)
{
	gfp_t gfp = GPUBUF_GFP | GPUBUF_ACCOUNT_MAPPED | __GFP_HARDWALL;
	unsigned int order = ilog2(block_pages(req));
	unsigned long pfn, used;
	struct page *page;

	if (req->strict_node)
		gfp |= __GFP_THISNODE;
	if (req->limit_pfn <= GPUBUF_PFN_4G)
		gfp |= __GFP_DMA32;

	page = alloc_pages_node(req->node, gfp, order);
	if (!page)
		return -ENOMEM;

	/* Each page needs a reference count of its own, to be mapped and pinned. */
	split_page(page, order);
	pfn = page_to_pfn(page);
	used = pfn + buf->seg_pages <= req->limit_pfn ? buf->seg_pages : 0;
	gpubuf_put_pages(pfn + used, (1UL << order) - used);
	if (!used)
		return -ERANGE;

	buf->segs[buf->nr_segs++] = (struct gpubuf_segment){ pfn, GPUBUF_SOURCE_BUDDY };
	return 0;
}

static int take_blocks(struct gpubuf_buffer *buf, const struct gpubuf_request *req)
{
	int err = 0;

	while (!err && buf->nr_segs < req->nr_segs) {
		if (fatal_signal_pending(current))
			return -EINTR;
		if (!gpubuf_has_room(req, req->nr_segs - buf->nr_segs))
			return -ENOMEM;
		err = take_block(buf, req);
	}
	return err;
}

/*
 * Where pages are large, so are the page allocator's blocks. Those above 4 MiB are scarce, so the
 * search stands in for them, and goes first if that much of a block would be given back at once.
 */
static int take_segments(struct gpubuf_buffer *buf, const struct gpubuf_request *req)
{
	bool search_first;
	int err;

	if (!gpubuf_fits_buddy(req))
		return gpubuf_huge_take(req, buf->segs, &buf->nr_segs);

	search_first = block_pages(req) - buf->seg_pages > GPUBUF_SMALL_PAGES;
	if (search_first) {
		err = gpubuf_huge_take(req, buf->segs, &buf->nr_segs);
		if (err != -ENOMEM)
			return err;
	}

	err = take_blocks(buf, req);
	if (err != -ERANGE &&
	    (err != -ENOMEM || search_first || block_pages(req) <= GPUBUF_SMALL_PAGES))
		return err;
	return gpubuf_charge_gaps(buf, max(req->align_pages, GPUBUF_GRANULE_PAGES)) ?:
	       gpubuf_huge_take(req, buf->segs, &buf->nr_segs);
}

static bool kernel_has_zeroed(const struct gpubuf_segment *seg)
{
	if (seg->source == GPUBUF_SOURCE_HUGE)
		return gpubuf_contig_is_zeroed();
	return want_init_on_free() || want_init_on_alloc(GFP_KERNEL);
}

static int zero_granule(void *data, unsigned long index)
{
	const struct gpubuf_buffer *buf = data;
	unsigned long per_segment = gpubuf_granules(buf->seg_pages);
	unsigned long offset = index % per_segment * GPUBUF_GRANULE_PAGES;
	const struct gpubuf_segment *seg = &buf->segs[index / per_segment];

	if (!kernel_has_zeroed(seg))
		gpubuf_zero_pages(seg->pfn + offset,
				  min(GPUBUF_GRANULE_PAGES, buf->seg_pages - offset));
	return 0;
}

/* Fills @buf with zeroed segments. After an error, gpubuf_segments_free() takes those it got. */
int gpubuf_segments_alloc(struct gpubuf_buffer *buf, const struct gpubuf_request *req)
{
	return take_segments(buf, req) ?: gpubuf_run_on_granules(buf, zero_granule);
}

void gpubuf_segments_free(struct gpubuf_buffer *buf)
{
	unsigned int i = buf->nr_segs;

	if (i && gpubuf_source(buf) == GPUBUF_SOURCE_RESERVE) {
		gpubuf_reserve_free(buf);
	} else {
		/* They were found from the top down, so this too goes upwards. */
		while (i--)
			gpubuf_put_pages(buf->segs[i].pfn, buf->seg_pages);
	}
	buf->nr_segs = 0;
}
