// SPDX-License-Identifier: GPL-2.0
/*
 * Runs longer than the page allocator gives, with no CMA and no boot parameter.
 *
 * alloc_contig_range() migrates a range's pages away, but its caller has to name
 * the range, and a wrong guess is slow. So look first, from the top of each zone
 * down, for a range in which every page is either free or looks movable.
 */

#include <linux/bitmap.h>
#include <linux/memory_hotplug.h>
#include <linux/mutex.h>
#include <linux/sched/signal.h>

#include "gpubuf.h"

/*
 * One call for gigabytes would neither reschedule nor notice a signal. Chunks are aligned, because
 * calls that run at the same time must not meet within one of the page allocator's blocks.
 */
#define CHUNK_PAGES		ALIGN((unsigned long)SZ_32M >> PAGE_SHIFT, GPUBUF_BUDDY_PAGES)
/* A page under I/O, or in a moment's use, fails the first try. */
#define CHUNK_TRIES		3

/* Two scans would pick the same range, and each make the other fail. */
static DEFINE_MUTEX(scan_lock);

/* A range that is being taken. */
struct run {
	unsigned long start;
	unsigned long end;
	unsigned long nr_chunks;
	unsigned long *taken;	/* a bit for each chunk */
};

/*
 * Migration tries each page dozens of times before it gives up, so those that are on the LRU but
 * cannot move must be seen here. The second kind belongs to a file that is unevictable without
 * being locked or in tmpfs: ramfs and guest_memfd, which have no way to migrate a page.
 */
static bool is_stuck_on_lru(struct page *head)
{
	bool stuck;

	/* The reference keeps a head page from becoming a tail, which these tests assert. */
	if (!get_page_unless_zero(head))
		return false;
	stuck = PageLRU(head) &&
		(GPUBUF_MAYBE_PINNED(head) ||
		 (GPUBUF_TEST_FLAG(head, unevictable) && !GPUBUF_TEST_FLAG(head, mlocked) &&
		  !GPUBUF_TEST_FLAG(head, swapbacked)));
	put_page(head);
	return stuck;
}

/*
 * How many pages from @pfn on are free or can be migrated, going by that one; 0
 * if it cannot. No lock is held, so this is a guess that alloc_contig_range() checks.
 */
static unsigned long clearable_pages(struct zone *zone, unsigned long pfn)
{
	struct page *page = pfn_to_online_page(pfn);
	struct page *head;

	if (!page || page_zone(page) != zone || PageReserved(page))
		return 0;

	if (PageBuddy(page)) {
		unsigned long order = READ_ONCE(page_private(page));

		return order <= ilog2(GPUBUF_BUDDY_PAGES) ? 1UL << order : 1;
	}

	head = compound_head(page);
	if (PageLRU(head))
		return !is_stuck_on_lru(head);
	/* Free: inside a buddy block or on a per-CPU list. Slabs may count no references. */
	return !page_ref_count(head) && !PageCompound(page) && !PageSlab(page);
}

/* The first page in [@pfn, @end) that looks immovable, or @end. */
static unsigned long first_blocker(struct zone *zone, unsigned long pfn, unsigned long end)
{
	while (pfn < end) {
		unsigned long step = clearable_pages(zone, pfn);

		if (!step)
			return pfn;
		pfn += step;
		if (step > 1 || pfn % GPUBUF_GRANULE_PAGES == 0)
			cond_resched();
	}
	return end;
}

/* For an @index of @run->nr_chunks, the run's end. */
static unsigned long chunk_pfn(const struct run *run, unsigned long index)
{
	return clamp(ALIGN_DOWN(run->start, CHUNK_PAGES) + index * CHUNK_PAGES,
		     run->start, run->end);
}

static unsigned long chunk_pages(const struct run *run, unsigned long index)
{
	return chunk_pfn(run, index + 1) - chunk_pfn(run, index);
}

static int take_chunk(void *data, unsigned long index)
{
	struct run *run = data;
	int err;

	if (test_bit(index, run->taken))
		return 0;
	err = gpubuf_alloc_contig(chunk_pfn(run, index), chunk_pages(run, index));
	if (!err)
		set_bit(index, run->taken);
	return err;
}

/*
 * Under init_on_alloc the kernel zeroes each chunk as it is taken, so several CPUs take them. One
 * may then migrate a page into another's chunk, so a chunk that fails is tried again alone. On
 * -EBUSY, the first chunk that is not taken is one that would not move.
 */
static int take_chunks(struct run *run)
{
	const struct gpubuf_jobs jobs = {
		.run = take_chunk,
		.data = run,
		.count = run->nr_chunks,
		.nr_pages = run->end - run->start,
		.node = pfn_to_nid(run->start),
	};
	int err, tries;

	while ((err = gpubuf_run_parallel(&jobs)) == -EBUSY) {
		unsigned long failed = find_first_zero_bit(run->taken, run->nr_chunks);

		for (tries = 1; err == -EBUSY && tries < CHUNK_TRIES; tries++) {
			cond_resched();
			err = fatal_signal_pending(current) ? -EINTR : take_chunk(run, failed);
		}
		if (err)
			break;
	}
	return err;
}

/* Takes all of [@start, *@end) or none. On -EBUSY, *@end is the chunk that would not move. */
static int take_run(unsigned long start, unsigned long *end)
{
	struct run run = {
		.start = start,
		.end = *end,
		.nr_chunks = DIV_ROUND_UP(*end, CHUNK_PAGES) - start / CHUNK_PAGES,
	};
	unsigned long index;
	int err;

	run.taken = bitmap_zalloc(run.nr_chunks, GPUBUF_GFP);
	if (!run.taken)
		return -ENOMEM;

	err = take_chunks(&run);
	if (err) {
		*end = chunk_pfn(&run, find_first_zero_bit(run.taken, run.nr_chunks));
		/* Upwards: see gpubuf_put_pages(). */
		for_each_set_bit(index, run.taken, run.nr_chunks)
			gpubuf_put_pages(chunk_pfn(&run, index), chunk_pages(&run, index));
	}
	bitmap_free(run.taken);
	return err;
}

/* Adds as many of the missing segments as @zone has room for. With no @segs, only counts them. */
static int scan_zone(struct zone *zone, const struct gpubuf_request *req,
		     struct gpubuf_segment *segs, unsigned int *nr_segs)
{
	unsigned long align = max3(req->align_pages, GPUBUF_GRANULE_PAGES,
				   GPUBUF_CONTIG_BLOCK_PAGES);
	unsigned long span = ALIGN(req->seg_pages, GPUBUF_CONTIG_BLOCK_PAGES);	/* must be clear */
	unsigned long top = min(zone_end_pfn(zone), req->limit_pfn);
	unsigned long bottom = ALIGN(zone->zone_start_pfn, align);
	unsigned long seen = top;	/* [seen, top) has no blocker */

	while (*nr_segs < req->nr_segs && top >= bottom + span) {
		unsigned long start = ALIGN_DOWN(top - span, align);
		unsigned long unseen_end = min(seen, start + span);
		int err;

		if (fatal_signal_pending(current))
			return -EINTR;

		/* The next candidate ends at the blocker, so no page is looked at twice. */
		top = first_blocker(zone, start, unseen_end);
		seen = start;
		if (top < unseen_end)
			continue;

		if (segs) {
			if (!gpubuf_has_room(req, req->nr_segs - *nr_segs))
				return -ENOMEM;
			/* Room in other zones is no reason to empty this one. */
			if (gpubuf_zone_room(zone, req) < req->seg_pages)
				return 0;

			top = start + req->seg_pages;
			err = take_run(start, &top);
			if (err == -EBUSY)
				continue;
			if (err)
				return err == -EINTR ? err : -ENOMEM;
			segs[*nr_segs] = (struct gpubuf_segment){ start, GPUBUF_SOURCE_HUGE };
		}
		++*nr_segs;
		top = start;
	}
	return 0;
}

static int scan_zones(bool low, const struct gpubuf_request *req,
		      struct gpubuf_segment *segs, unsigned int *nr_segs)
{
	struct zoneref *ref;
	struct zone *zone;
	int err;

	gpubuf_for_each_zone(zone, ref, req->node) {
		if (!gpubuf_zone_suits(zone, req) ||
		    low != (zone_end_pfn(zone) <= GPUBUF_PFN_4G))
			continue;
		err = scan_zone(zone, req, segs, nr_segs);
		if (err)
			return err;
	}
	return 0;
}

static int scan(const struct gpubuf_request *req, struct gpubuf_segment *segs,
		unsigned int *nr_segs)
{
	/* Memory below 4 GiB goes last, on any node: 32-bit cards have nothing else. */
	int err = scan_zones(false, req, segs, nr_segs) ?: scan_zones(true, req, segs, nr_segs);

	return !err && *nr_segs < req->nr_segs ? -ENOMEM : err;
}

/*
 * Appends to @segs until *@nr_segs is as requested. The runs are zero only if
 * gpubuf_contig_is_zeroed(). After an error, those already taken are the caller's.
 */
int gpubuf_huge_take(const struct gpubuf_request *req, struct gpubuf_segment *segs,
		     unsigned int *nr_segs)
{
	unsigned int nr_found = *nr_segs;
	int err = 0;

	if (!gpubuf_has_room(req, req->nr_segs - *nr_segs))
		return -ENOMEM;

	if (mutex_lock_killable(&scan_lock))
		return -EINTR;
	/* Count first: a request that must fail should not evict gigabytes on its way. */
	if (req->nr_segs - *nr_segs > 1)
		err = scan(req, NULL, &nr_found);
	if (!err)
		err = scan(req, segs, nr_segs);
	mutex_unlock(&scan_lock);

	return err;
}
