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

/* Pages inserted under one page table lock. The array is on the stack. */
#define INSERT_BATCH	64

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

static int insert_pages(struct gpubuf_range *range, struct vm_area_struct *vma)
{
	pgoff_t first = range->first + vma->vm_pgoff;
	struct page *pages[INSERT_BATCH];
	unsigned long done, count, i;
	int err;

	for (done = 0; done < vma_pages(vma); done += INSERT_BATCH) {
		if (fatal_signal_pending(current))
			return -EINTR;

		count = min_t(unsigned long, INSERT_BATCH, vma_pages(vma) - done);
		for (i = 0; i < count; i++)
			pages[i] = gpubuf_page(range->buf, first + done + i);

		err = vm_insert_pages(vma, vma->vm_start + (done << PAGE_SHIFT), pages, &count);
		if (err)
			return err;
		cond_resched();
	}
	return 0;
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
	err = insert_pages(range, vma);
	if (err)
		return err;

	vma->vm_private_data = range;
	vma->vm_ops = &gpubuf_vm_ops;
	gpubuf_vm_open(vma);
	return 0;
}
