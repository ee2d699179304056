// SPDX-License-Identifier: GPL-2.0
/*
 * Whether a device would reach a buffer itself, or only a copy of it.
 *
 * The DMA API bounces through swiotlb without a word, and warns if the mapping
 * is too large for that. It has no call that asks first, so this file looks
 * further into dma-direct than a driver normally should.
 */

#include <linux/dma-direct.h>
#include <linux/dma-mapping.h>
#include <linux/iommu.h>

#include "gpubuf.h"

bool gpubuf_dma_is_translated(struct device *dev)
{
	struct iommu_domain *domain = iommu_get_domain_for_dev(dev);

	return domain && domain->type != IOMMU_DOMAIN_IDENTITY;
}

/* swiotlb=force and confidential guests bounce even what the device could reach. */
int gpubuf_dma_check_direct(struct device *dev, struct page *page)
{
	dma_addr_t bus_addr;

	bus_addr = dma_map_page_attrs(dev, page, 0, PAGE_SIZE, DMA_TO_DEVICE,
				      DMA_ATTR_SKIP_CPU_SYNC | DMA_ATTR_NO_WARN);
	if (dma_mapping_error(dev, bus_addr))
		return -EOPNOTSUPP;
	dma_unmap_page_attrs(dev, bus_addr, PAGE_SIZE, DMA_TO_DEVICE, DMA_ATTR_SKIP_CPU_SYNC);

	return bus_addr == phys_to_dma(dev, page_to_phys(page)) ? 0 : -EOPNOTSUPP;
}

/* Returns -ERANGE if @range lies beyond @dev's reach, and -EOPNOTSUPP if everything bounces. */
int gpubuf_dma_check(struct device *dev, const struct gpubuf_range *range)
{
	pgoff_t index, end = range->first + range->nr_pages;
	unsigned long count;

	if (!dev->dma_mask)
		return -EOPNOTSUPP;
	/* An IOMMU reaches all of memory, and bounces only parts of pages. */
	if (gpubuf_dma_is_translated(dev))
		return 0;

	for (index = range->first; index < end; index += count) {
		phys_addr_t phys = page_to_phys(gpubuf_page(range->buf, index));
		dma_addr_t bus_addr = phys_to_dma(dev, phys);

		count = gpubuf_run_pages(range->buf, index, end);
		if (bus_addr == DMA_MAPPING_ERROR ||
		    bus_addr + gpubuf_bytes(count) - 1 >
		    min_not_zero(*dev->dma_mask, dev->bus_dma_limit))
			return -ERANGE;
	}
	return gpubuf_dma_check_direct(dev, gpubuf_page(range->buf, range->first));
}
