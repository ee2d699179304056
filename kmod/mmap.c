// SPDX-License-Identifier: GPL-2.0
/*
 * User mappings that can be pinned.
 *
 * CUDA, V4L2 and O_DIRECT all go through get_user_pages(), which refuses
 * VM_PFNMAP and VM_IO, and refuses long-term writes where there is a
 * page_mkwrite. So no remap_pfn_range() and no dma_mmap_*(): only plain pages.
 */

#include <linux/sched/signal.h>

#include "gpubuf.h"

/* Pages inserted by one call. The array is on the stack. */
#define INSERT_BATCH		64
/* About this many pages are inserted in the time that it takes to zero one. */
#define INSERTS_PER_ZEROING	16

struct new_mapping {
	const struct gpubuf_range *range;
	struct vm_area_struct *vma;
};

static void gpubuf_vm_open(struct vm_area_struct *vma)
{
	struct gpubuf_range *range = vma->vm_private_data;

	gpubuf_buffer_get(range->buf);
}

static void gpubuf_vm_close(struct vm_area_struct *vma)
{
	struct gpubuf_range *range = vma->vm_private_data;

	gpubuf_buffer_put(range->buf);
}

/* Reached only after something, such as MADV_DONTNEED, has emptied the mapping. */
static vm_fault_t gpubuf_vm_fault(struct vm_fault *vmf)
{
	struct gpubuf_range *range = vmf->vma->vm_private_data;

	if (vmf->pgoff >= range->nr_pages)
		return VM_FAULT_SIGBUS;

	vmf->page = gpubuf_page(range->buf, range->first + vmf->pgoff);
	get_page(vmf->page);
	return 0;
}

static const struct vm_operations_struct gpubuf_vm_ops = {
	.open = gpubuf_vm_open,
	.close = gpubuf_vm_close,
	.fault = gpubuf_vm_fault,
};

static int insert_pages(const struct new_mapping *map, unsigned long addr, unsigned long end)
{
	struct page *pages[INSERT_BATCH];
	unsigned long count, left, pfn, i;
	int err = 0;

	for (; addr < end && !err; addr += count << PAGE_SHIFT) {
		pgoff_t at = map->range->first + map->vma->vm_pgoff +
			     ((addr - map->vma->vm_start) >> PAGE_SHIFT);

		count = min_t(unsigned long, INSERT_BATCH, (end - addr) >> PAGE_SHIFT);
		count = gpubuf_run_pages(map->range->buf, at, at + count);
		pfn = page_to_pfn(gpubuf_page(map->range->buf, at));
		for (i = 0; i < count; i++)
			pages[i] = pfn_to_page(pfn + i);

		left = count;
		err = vm_insert_pages(map->vma, addr, pages, &left);
	}
	return err;
}

/* Where the mapping's part of its page table number @index starts, or the mapping's end. */
static unsigned long table_start(const struct vm_area_struct *vma, unsigned long index)
{
	return clamp((vma->vm_start & PMD_MASK) + index * PMD_SIZE, vma->vm_start, vma->vm_end);
}

static int fill_table(void *data, unsigned long index)
{
	const struct new_mapping *map = data;

	return insert_pages(map, table_start(map->vma, index) + PAGE_SIZE,
			    table_start(map->vma, index + 1));
}

/*
 * The caller inserts each page table's first page, so that the table is charged to its cgroup.
 * Several CPUs then fill the tables, under the caller's mmap_lock and each table's own lock.
 */
static int insert_all_pages(const struct gpubuf_range *range, struct vm_area_struct *vma)
{
	struct new_mapping map = { range, vma };
	const struct gpubuf_jobs jobs = {
		.run = fill_table,
		.data = &map,
		.count = DIV_ROUND_UP(vma->vm_end - (vma->vm_start & PMD_MASK), PMD_SIZE),
		.nr_pages = vma_pages(vma) / INSERTS_PER_ZEROING,
		.node = numa_node_id(),
	};
	unsigned long index, addr;
	int err;

	for (index = 0; index < jobs.count; index++) {
		addr = table_start(vma, index);
		err = fatal_signal_pending(current) ? -EINTR :
						      insert_pages(&map, addr, addr + PAGE_SIZE);
		if (err)
			return err;
		cond_resched();
	}
	return gpubuf_run_parallel(&jobs);
}

/* The mapping holds the buffer. @range must be in the buffer, or belong to the mapped file. */
int gpubuf_range_mmap(struct gpubuf_range *range, struct vm_area_struct *vma)
{
	int err;

	/* A shared mapping of a read-only file has VM_MAYSHARE, but not VM_SHARED. */
	if (!(vma->vm_flags & VM_MAYSHARE))
		return -EINVAL;
	if (vma->vm_pgoff >= range->nr_pages || vma_pages(vma) > range->nr_pages - vma->vm_pgoff)
		return -EINVAL;

	vm_flags_set(vma, VM_MIXEDMAP | VM_DONTEXPAND | VM_DONTDUMP);
	err = insert_all_pages(range, vma);
	if (err)
		return err;

	vma->vm_private_data = range;
	vma->vm_ops = &gpubuf_vm_ops;
	gpubuf_vm_open(vma);
	return 0;
}
