/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Every difference between kernels. Distributions backport, so test for the
 * feature wherever the preprocessor can see it.
 */
#ifndef GPUBUF_COMPAT_H
#define GPUBUF_COMPAT_H

#include <linux/gfp.h>
#include <linux/mm.h>
#include <linux/version.h>

/* MAX_ORDER changed both its meaning and its name; this constant did neither. */
#define GPUBUF_BUDDY_PAGES	((unsigned long)MAX_ORDER_NR_PAGES)

/* Where acr_flags_t exists, MIGRATE_MOVABLE still compiles but means CMA. */
#ifdef ACR_FLAGS_NONE
#define GPUBUF_CONTIG_MODE	ACR_FLAGS_NONE
#else
#define GPUBUF_CONTIG_MODE	MIGRATE_MOVABLE
#endif

static inline int gpubuf_alloc_contig(unsigned long pfn, unsigned long nr_pages)
{
#ifdef CONFIG_CONTIG_ALLOC
	return alloc_contig_range(pfn, pfn + nr_pages, GPUBUF_CONTIG_MODE,
				  GFP_KERNEL | __GFP_NOWARN);
#else
	return -ENOMEM;
#endif
}

/*
 * alloc_contig_range() may ignore __GFP_ZERO, but it does follow init_on_alloc
 * since 5.11. A backport of that would only cost a second zeroing.
 */
static inline bool gpubuf_contig_is_zeroed(void)
{
	return want_init_on_free() ||
	       (LINUX_VERSION_CODE >= KERNEL_VERSION(5, 11, 0) &&
		want_init_on_alloc(GFP_KERNEL));
}

/* VM_LOCKED_MASK came with the series that made vm_flags read-only. */
#ifndef VM_LOCKED_MASK
static inline void vm_flags_set(struct vm_area_struct *vma, unsigned long flags)
{
	vma->vm_flags |= flags;
}

static inline void vm_flags_clear(struct vm_area_struct *vma, unsigned long flags)
{
	vma->vm_flags &= ~flags;
}
#endif

#endif /* GPUBUF_COMPAT_H */
