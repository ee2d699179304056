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

/* Returns -ERANGE if the block lay past the limit: the allocator knows only zones. */
static int buddy_alloc(struct gpubuf_buffer *buf, const struct gpubuf_request *req)
{
	gfp_t gfp = GPUBUF_GFP | GPUBUF_ACCOUNT_MAPPED | __GFP_HARDWALL | __GFP_ZERO;
	unsigned int order = order_base_2(max(buf->seg_pages, req->align_pages));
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

static int huge_alloc(struct gpubuf_buffer *buf, const struct gpubuf_request *req)
{
	unsigned int i = buf->nr_segs;
	int err;

	err = gpubuf_huge_take(req, buf->segs, &buf->nr_segs);
	for (; !err && i < buf->nr_segs && !gpubuf_contig_is_zeroed(); i++)
		err = gpubuf_zero_pages(buf->segs[i].pfn, buf->seg_pages);
	return err;
}

/* Fills @buf with zeroed segments. After an error, gpubuf_segments_free() takes those it got. */
int gpubuf_segments_alloc(struct gpubuf_buffer *buf, const struct gpubuf_request *req)
{
	int err;

	if (!gpubuf_fits_buddy(req))
		return huge_alloc(buf, req);

	while (buf->nr_segs < req->nr_segs) {
		if (fatal_signal_pending(current))
			return -EINTR;
		if (!gpubuf_has_room(req, req->nr_segs - buf->nr_segs))
			return -ENOMEM;

		err = buddy_alloc(buf, req);
		if (err == -ERANGE)
			return gpubuf_charge_gaps(buf, max(req->align_pages, GPUBUF_GRANULE_PAGES)) ?:
			       huge_alloc(buf, req);
		if (err)
			return err;
	}
	return 0;
}

void gpubuf_segments_free(struct gpubuf_buffer *buf)
{
	unsigned int i = buf->nr_segs;

	/* They were found from the top down, so this too goes upwards. */
	while (i--) {
		if (buf->segs[i].source == GPUBUF_SOURCE_RESERVE)
			gpubuf_reserve_free(buf->segs[i].pfn, buf->seg_pages);
		else
			gpubuf_put_pages(buf->segs[i].pfn, buf->seg_pages);
	}
	buf->nr_segs = 0;
}
