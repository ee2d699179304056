// SPDX-License-Identifier: GPL-2.0
/*
 * Another driver's dma-buf, mapped for a card. That may be a GPU's own memory,
 * so only the bus addresses of its scatterlist are read, and never its pages.
 *
 * The attachment is of the static kind, which keeps the exporter from moving
 * the memory. A card that user space drives could not be told of a move.
 */

#include <linux/dma-buf.h>
#include <linux/dma-mapping.h>
#include <linux/scatterlist.h>
#include <linux/slab.h>

#include "gpubuf.h"

/* Exporters refuse a card with any errno. NVIDIA's is ENOTSUPP, which user space does not know. */
static int exporter_error(const void *pointer)
{
	int err = PTR_ERR(pointer);

	return err == -ENOMEM || err == -EINTR || err == -ERESTARTSYS ? err : -EXDEV;
}

/*
 * With no IOMMU, the exporter would bounce what lies beyond the card's mask, and we could not tell.
 * So it is shown a card that reaches everything, and list_ranges() checks the addresses.
 */
static int set_exporters_mask(struct device *dev)
{
	if (gpubuf_dma_is_translated(dev))
		return 0;
	if (dma_set_mask(dev, DMA_BIT_MASK(64)) || dma_addressing_limited(dev))
		return -EOPNOTSUPP;
	return gpubuf_dma_check_direct(dev, ZERO_PAGE(0));
}

/* Entries that follow each other on the bus make one range. */
static int list_ranges(struct gpubuf_bus_map *map, u64 dma_mask)
{
	struct gpubuf_ioc_bus_range *last = NULL;
	struct scatterlist *sg;
	u64 left = map->size;
	unsigned int i;

	map->ranges = kvcalloc(map->table->nents, sizeof(*map->ranges), GPUBUF_GFP_ACCOUNT);
	if (!map->ranges)
		return -ENOMEM;

	for_each_sgtable_dma_sg(map->table, sg, i) {
		u64 bus_addr = sg_dma_address(sg);
		u64 size = min_t(u64, sg_dma_len(sg), left);

		if (!size)
			break;
		if (bus_addr + size - 1 > dma_mask)
			return -ERANGE;
		if (!last || last->bus_addr + last->size != bus_addr) {
			last = &map->ranges[map->nr_ranges++];
			last->bus_addr = bus_addr;
		}
		last->size += size;
		left -= size;
	}
	return left ? -EXDEV : 0;
}

/* The card has @dma_mask already, and its caller sets the usual mask again afterwards. */
int gpubuf_import_map(struct gpubuf_bus_map *map, u64 dma_mask)
{
	int err = set_exporters_mask(map->dev);

	if (err)
		return err;

	map->importer = dma_buf_attach(map->dmabuf, map->dev);
	if (IS_ERR(map->importer))
		return exporter_error(map->importer);

	map->table = dma_buf_map_attachment_unlocked(map->importer, DMA_BIDIRECTIONAL);
	if (IS_ERR(map->table)) {
		dma_buf_detach(map->dmabuf, map->importer);
		return exporter_error(map->table);
	}

	err = list_ranges(map, dma_mask);
	if (err)
		gpubuf_import_unmap(map);
	return err;
}

void gpubuf_import_unmap(struct gpubuf_bus_map *map)
{
	dma_buf_unmap_attachment_unlocked(map->importer, map->table, DMA_BIDIRECTIONAL);
	dma_buf_detach(map->dmabuf, map->importer);
}
