// SPDX-License-Identifier: GPL-2.0
/* Mapping memory for a card: one of our buffers here, or a dma-buf through import.c. */

#include <linux/dma-mapping.h>
#include <linux/math64.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "gpubuf.h"

static bool is_import(const struct gpubuf_bus_map *map)
{
	return IS_ENABLED(CONFIG_DMA_SHARED_BUFFER) && map->dmabuf;
}

/*
 * With no sync. Where DMA is not coherent, one for the CPU would discard whatever
 * the CPU has written, or is writing, to any part of the buffer.
 */
static void unmap_segments(struct gpubuf_bus_map *map)
{
	unsigned int i;

	for (i = 0; i < map->nr_ranges; i++) {
		dma_unmap_page_attrs(map->dev, map->ranges[i].bus_addr, map->ranges[i].size,
				     DMA_BIDIRECTIONAL, GPUBUF_DMA_SHARED);
		cond_resched();
	}
}

/* Not as a scatterlist: one call gives one range on the bus, of any length. */
static int map_segments(struct gpubuf_bus_map *map)
{
	const struct gpubuf_buffer *buf = map->buf;
	size_t size = gpubuf_bytes(buf->seg_pages);
	int err;

	map->ranges = kvcalloc(buf->nr_segs, sizeof(*map->ranges), GPUBUF_GFP_ACCOUNT);
	if (!map->ranges)
		return -ENOMEM;

	err = gpubuf_dma_check(map->dev, &buf->whole);
	while (!err && map->nr_ranges < buf->nr_segs) {
		struct page *page = pfn_to_page(buf->segs[map->nr_ranges].pfn);
		dma_addr_t bus_addr = dma_map_page_attrs(map->dev, page, 0, size,
							 DMA_BIDIRECTIONAL, GPUBUF_DMA_SHARED);

		if (dma_mapping_error(map->dev, bus_addr)) {
			err = -ENOSPC;
			break;
		}
		dma_sync_single_for_device(map->dev, bus_addr, size, DMA_BIDIRECTIONAL);
		map->ranges[map->nr_ranges++] = (struct gpubuf_ioc_bus_range){ bus_addr, size };
		err = fatal_signal_pending(current) ? -EINTR : 0;
		cond_resched();
	}

	if (err)
		unmap_segments(map);
	return err;
}

/* Takes a reference to the memory if it succeeds. The caller holds the card's device lock. */
int gpubuf_bus_map(struct gpubuf_bus_map *map, u64 dma_mask)
{
	u64 usual_mask = dma_get_mask(map->dev);
	int err;

	map->size = is_import(map) ? map->dmabuf->size : gpubuf_bytes(map->buf->whole.nr_pages);

	/* Only mapping reads the mask, so the card's next driver finds it as it was. */
	if (dma_set_mask(map->dev, dma_mask))
		return -ERANGE;
	err = is_import(map) ? gpubuf_import_map(map, dma_mask) : map_segments(map);
	dma_set_mask(map->dev, usual_mask);
	if (err)
		return err;

	if (is_import(map))
		get_dma_buf(map->dmabuf);
	else
		gpubuf_buffer_get(map->buf);
	return 0;
}

void gpubuf_bus_unmap(struct gpubuf_bus_map *map)
{
	if (is_import(map))
		gpubuf_import_unmap(map);
	else
		unmap_segments(map);
}

/* After gpubuf_bus_unmap(). Freeing a large buffer takes a while. */
void gpubuf_bus_put_memory(struct gpubuf_bus_map *map)
{
	if (is_import(map))
		dma_buf_put(map->dmabuf);
	else
		gpubuf_buffer_put(map->buf);
}

void gpubuf_bus_sync(struct gpubuf_bus_map *map, u64 offset, u64 size, bool for_cpu)
{
	const struct gpubuf_ioc_bus_range *range = map->ranges;
	u64 skip;

	/* Only its exporter knows whether a dma-buf is cached, and DMA_BUF_IOCTL_SYNC asks it. */
	if (is_import(map))
		return;

	for (range += div64_u64_rem(offset, range->size, &skip); size; range++, skip = 0) {
		size_t count = min(size, range->size - skip);

		if (for_cpu)
			dma_sync_single_range_for_cpu(map->dev, range->bus_addr, skip, count,
						      DMA_BIDIRECTIONAL);
		else
			dma_sync_single_range_for_device(map->dev, range->bus_addr, skip, count,
							 DMA_BIDIRECTIONAL);
		size -= count;
		cond_resched();
	}
}
