// SPDX-License-Identifier: GPL-2.0
/* What every source of pages needs: zeroing, freeing, and how many pages a zone can spare. */

#include <linux/cpuset.h>
#include <linux/highmem.h>
#include <linux/vmstat.h>

#include "gpubuf.h"

/* Pages zeroed between two offers to reschedule. */
#define ZERO_BATCH	64

/* For the levels above the PTEs, a mapping that straddles two tables, and the VMA. */
#define UPPER_TABLE_PAGES	8

void gpubuf_zero_pages(unsigned long pfn, unsigned long nr_pages)
{
	while (nr_pages--) {
		clear_highpage(pfn_to_page(pfn++));
		if (nr_pages % ZERO_BATCH == 0)
			cond_resched();
	}
}

/*
 * free_contig_range() warns about a page that a scanner holds for a moment.
 *
 * Going upwards leaves the run's highest block at the head of the free list,
 * where the kernel's next immovable page comes from. huge.c put that end against
 * a blocker. The other end is in open memory, which one such page would halve.
 */
void gpubuf_put_pages(unsigned long pfn, unsigned long nr_pages)
{
	while (nr_pages--) {
		put_page(pfn_to_page(pfn++));
		if (nr_pages % GPUBUF_BUDDY_PAGES == 0)
			cond_resched();
	}
}

/*
 * Mapping @nr_pages takes page tables, and a cgroup that has no room for those
 * calls the OOM killer. So take that much in a way that can fail, and give it back.
 */
bool gpubuf_has_room_to_map(unsigned long nr_pages)
{
	unsigned long missing = DIV_ROUND_UP(nr_pages, PTRS_PER_PTE) + UPPER_TABLE_PAGES;
	struct page *page, *next;
	LIST_HEAD(taken);

	for (; missing; missing--) {
		page = alloc_page(GPUBUF_GFP_ACCOUNT);
		if (!page)
			break;
		list_add(&page->lru, &taken);
		cond_resched();
	}
	list_for_each_entry_safe(page, next, &taken, lru) {
		list_del(&page->lru);
		__free_page(page);
	}
	return !missing;
}

bool gpubuf_zone_suits(struct zone *zone, const struct gpubuf_request *req)
{
	int node = zone_to_nid(zone);

	return zone_idx(zone) <= ZONE_NORMAL && zone->zone_start_pfn < req->limit_pfn &&
	       node_isset(node, cpuset_current_mems_allowed) &&
	       (node == req->node || !req->strict_node);
}

/*
 * Pages that are free or can make way, less what the kernel keeps for itself,
 * and for those who can use no higher zone unless @req is one of them.
 */
unsigned long gpubuf_zone_room(struct zone *zone, const struct gpubuf_request *req)
{
	unsigned long room = zone_page_state(zone, NR_FREE_PAGES);
	unsigned long kept = high_wmark_pages(zone);
	enum lru_list lru;

	if (req->limit_pfn > GPUBUF_PFN_4G)
		kept += zone->lowmem_reserve[ZONE_NORMAL];
	for_each_evictable_lru(lru)
		room += zone_page_state(zone, NR_ZONE_LRU_BASE + lru);
	return room - min(room, kept);
}

/*
 * Whether the machine can spare @nr_segs more segments. alloc_contig_range()
 * checks no watermark, and would leave the OOM killer to the next allocation.
 */
bool gpubuf_has_room(const struct gpubuf_request *req, unsigned int nr_segs)
{
	u64 wanted = req->seg_pages * nr_segs;
	unsigned long room = 0;
	struct zoneref *ref;
	struct zone *zone;

	gpubuf_for_each_zone(zone, ref, req->node)
		if (gpubuf_zone_suits(zone, req))
			room += gpubuf_zone_room(zone, req);

	return wanted <= room && wanted <= si_mem_available();
}
