// SPDX-License-Identifier: GPL-2.0
/*
 * A range of a buffer as a dma-buf.
 *
 * The dma-buf core does not hold importers to the file's mode, so each route to
 * a read-only export's pages is checked here.
 */

#include <linux/dma-buf.h>
#include <linux/dma-mapping.h>
#include <linux/highmem.h>
#include <linux/log2.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/scatterlist.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "gpubuf.h"

struct export {
	struct gpubuf_range range;	/* holds the buffer */
	bool read_only;
	struct mutex lock;		/* guards the rest; innermost */
	struct list_head mappings;
	void *vaddr;
};

/* What an importer has mapped, kept for the CPU access calls to synchronize. */
struct export_mapping {
	struct sg_table table;
	struct list_head entry;
	struct device *dev;
	enum dma_data_direction dir;
};

/*
 * Entries are cut at multiples of a power of two that the device takes. That
 * also keeps them within a scatterlist's 32-bit length, and off 4 GiB boundaries.
 */
static unsigned long entry_pages(const struct gpubuf_range *range, pgoff_t done, struct device *dev)
{
	unsigned int most = clamp_t(unsigned int, dma_get_max_seg_size(dev), PAGE_SIZE, SZ_1G);
	unsigned long unit = rounddown_pow_of_two(most) >> PAGE_SHIFT;
	pgoff_t index = range->first + done;

	return min(gpubuf_run_pages(range->buf, index, range->first + range->nr_pages),
		   unit - page_to_pfn(gpubuf_page(range->buf, index)) % unit);
}

static int build_table(struct sg_table *table, const struct gpubuf_range *range, struct device *dev)
{
	unsigned int i, entries = 0;
	struct scatterlist *sg;
	pgoff_t done;
	int err;

	for (done = 0; done < range->nr_pages; done += entry_pages(range, done, dev))
		entries++;
	err = sg_alloc_table(table, entries, GPUBUF_GFP);
	if (err)
		return err;

	done = 0;
	for_each_sgtable_sg(table, sg, i) {
		unsigned long count = entry_pages(range, done, dev);

		sg_set_page(sg, gpubuf_page(range->buf, range->first + done), count << PAGE_SHIFT, 0);
		done += count;
	}
	return 0;
}

static struct sg_table *export_map(struct dma_buf_attachment *importer, enum dma_data_direction dir)
{
	struct export *export = importer->dmabuf->priv;
	struct export_mapping *mapping;
	int err;

	if (export->read_only && dir != DMA_TO_DEVICE)
		return ERR_PTR(-EACCES);
	err = gpubuf_dma_check(importer->dev, &export->range);
	if (err)
		return ERR_PTR(err);

	mapping = kzalloc(sizeof(*mapping), GPUBUF_GFP);
	if (!mapping)
		return ERR_PTR(-ENOMEM);
	mapping->dev = importer->dev;
	/* For DMA_FROM_DEVICE, arm64 before 5.19 drops dirty cache lines, and so our zeros. */
	mapping->dir = dir == DMA_FROM_DEVICE ? DMA_BIDIRECTIONAL : dir;

	err = build_table(&mapping->table, &export->range, mapping->dev);
	if (err)
		goto free_mapping;
	err = dma_map_sgtable(mapping->dev, &mapping->table, mapping->dir, GPUBUF_DMA_SHARED);
	if (err)
		goto free_table;
	dma_sync_sgtable_for_device(mapping->dev, &mapping->table, mapping->dir);

	mutex_lock(&export->lock);
	list_add(&mapping->entry, &export->mappings);
	mutex_unlock(&export->lock);
	return &mapping->table;

free_table:
	sg_free_table(&mapping->table);
free_mapping:
	kfree(mapping);
	return ERR_PTR(err);
}

static void export_unmap(struct dma_buf_attachment *importer, struct sg_table *table,
			 enum dma_data_direction dir)
{
	struct export_mapping *mapping = container_of(table, struct export_mapping, table);
	struct export *export = importer->dmabuf->priv;

	mutex_lock(&export->lock);
	list_del(&mapping->entry);
	mutex_unlock(&export->lock);

	/* The importer may rely on this to invalidate, which must not drop the CPU's writes. */
	dma_sync_sgtable_for_device(mapping->dev, table, mapping->dir);
	dma_sync_sgtable_for_cpu(mapping->dev, table, mapping->dir);
	dma_unmap_sgtable(mapping->dev, table, mapping->dir, GPUBUF_DMA_SHARED);
	sg_free_table(table);
	kfree(mapping);
}

static int export_begin_cpu_access(struct dma_buf *dmabuf, enum dma_data_direction dir)
{
	struct export *export = dmabuf->priv;
	struct export_mapping *mapping;

	mutex_lock(&export->lock);
	list_for_each_entry(mapping, &export->mappings, entry)
		dma_sync_sgtable_for_cpu(mapping->dev, &mapping->table, mapping->dir);
	if (export->vaddr)
		invalidate_kernel_vmap_range(export->vaddr, dmabuf->size);
	mutex_unlock(&export->lock);
	return 0;
}

static int export_end_cpu_access(struct dma_buf *dmabuf, enum dma_data_direction dir)
{
	struct export *export = dmabuf->priv;
	struct export_mapping *mapping;

	mutex_lock(&export->lock);
	if (export->vaddr)
		flush_kernel_vmap_range(export->vaddr, dmabuf->size);
	list_for_each_entry(mapping, &export->mappings, entry)
		dma_sync_sgtable_for_device(mapping->dev, &mapping->table, mapping->dir);
	mutex_unlock(&export->lock);
	return 0;
}

static int export_mmap(struct dma_buf *dmabuf, struct vm_area_struct *vma)
{
	struct export *export = dmabuf->priv;

	if (export->read_only) {
		if (vma->vm_flags & VM_WRITE)
			return -EACCES;
		vm_flags_clear(vma, VM_MAYWRITE);
	}
	return gpubuf_range_mmap(&export->range, vma);
}

/* The core counts users, so there is one kernel mapping at a time. */
static void *export_vmap(struct dma_buf *dmabuf)
{
	struct export *export = dmabuf->priv;
	const struct gpubuf_range *range = &export->range;
	struct page **pages;
	void *vaddr;
	pgoff_t i;

	pages = kvmalloc_array(range->nr_pages, sizeof(*pages), GPUBUF_GFP);
	if (!pages)
		return NULL;
	for (i = 0; i < range->nr_pages; i++)
		pages[i] = gpubuf_page(range->buf, range->first + i);
	vaddr = vmap(pages, range->nr_pages, VM_MAP, PAGE_KERNEL);
	kvfree(pages);
	if (!vaddr)
		return NULL;

	mutex_lock(&export->lock);
	export->vaddr = vaddr;
	mutex_unlock(&export->lock);
	return vaddr;
}
GPUBUF_DEFINE_VMAP_OP(export_vmap)

static void export_vunmap(struct dma_buf *dmabuf)
{
	struct export *export = dmabuf->priv;

	mutex_lock(&export->lock);
	vunmap(export->vaddr);
	export->vaddr = NULL;
	mutex_unlock(&export->lock);
}
GPUBUF_DEFINE_VUNMAP_OP(export_vunmap)

static void export_free(struct export *export)
{
	gpubuf_buffer_put(export->range.buf);
	mutex_destroy(&export->lock);
	kfree(export);
}

static void export_release(struct dma_buf *dmabuf)
{
	export_free(dmabuf->priv);
}

static const struct dma_buf_ops export_ops = {
	.map_dma_buf = export_map,
	.unmap_dma_buf = export_unmap,
	.begin_cpu_access = export_begin_cpu_access,
	.end_cpu_access = export_end_cpu_access,
	.mmap = export_mmap,
	.vmap = export_vmap_op,
	.vunmap = export_vunmap_op,
	.release = export_release,
};

/*
 * A kernel mapping's importer cannot say that it only reads. The core warns
 * when vmap fails, but not when there is none.
 */
static const struct dma_buf_ops read_only_ops = {
	.map_dma_buf = export_map,
	.unmap_dma_buf = export_unmap,
	.begin_cpu_access = export_begin_cpu_access,
	.end_cpu_access = export_end_cpu_access,
	.mmap = export_mmap,
	.release = export_release,
};

/* Returns a new fd. */
int gpubuf_export(struct gpubuf_buffer *buf, const struct gpubuf_ioc_export *arg)
{
	u64 total = gpubuf_bytes(buf->whole.nr_pages);
	DEFINE_DMA_BUF_EXPORT_INFO(info);
	struct dma_buf *dmabuf;
	struct export *export;
	int fd;

	if ((arg->flags & ~GPUBUF_EXPORT_READ_ONLY) || arg->reserved ||
	    !PAGE_ALIGNED(arg->offset | arg->size) ||
	    !arg->size || arg->offset > total || arg->size > total - arg->offset)
		return -EINVAL;

	export = kzalloc(sizeof(*export), GPUBUF_GFP_ACCOUNT);
	if (!export)
		return -ENOMEM;
	gpubuf_buffer_get(buf);
	export->range.buf = buf;
	export->range.first = arg->offset >> PAGE_SHIFT;
	export->range.nr_pages = arg->size >> PAGE_SHIFT;
	export->read_only = arg->flags & GPUBUF_EXPORT_READ_ONLY;
	mutex_init(&export->lock);
	INIT_LIST_HEAD(&export->mappings);

	info.ops = export->read_only ? &read_only_ops : &export_ops;
	info.size = arg->size;
	info.flags = export->read_only ? O_RDONLY : O_RDWR;
	info.priv = export;
	dmabuf = dma_buf_export(&info);
	if (IS_ERR(dmabuf)) {
		export_free(export);
		return PTR_ERR(dmabuf);
	}

	fd = dma_buf_fd(dmabuf, O_CLOEXEC);
	if (fd < 0)
		dma_buf_put(dmabuf);
	return fd;
}
