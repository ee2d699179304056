/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Every difference between kernels. Distributions backport, so test for the
 * feature wherever the preprocessor can see it.
 */
#ifndef GPUBUF_COMPAT_H
#define GPUBUF_COMPAT_H

#include <linux/dma-buf.h>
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

/*
 * Before 5.19, alloc_contig_range() rounds its range out to blocks of this many
 * pages, and fails if any page in them is immovable: even one that we just took.
 */
#define GPUBUF_CONTIG_BLOCK_PAGES \
	(LINUX_VERSION_CODE < KERNEL_VERSION(5, 19, 0) ? GPUBUF_BUDDY_PAGES : 1UL)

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

/* Newer kernels can ask these only of a folio. */
#if LINUX_VERSION_CODE >= KERNEL_VERSION(5, 18, 0)
#define GPUBUF_MAYBE_PINNED(page)	folio_maybe_dma_pinned(page_folio(page))
#define GPUBUF_TEST_FLAG(page, name)	folio_test_##name(page_folio(page))
#else
#define GPUBUF_MAYBE_PINNED(page)	page_maybe_dma_pinned(page)
#define GPUBUF_TEST_FLAG(page, name)	test_bit(PG_##name, &(page)->flags)
#endif

/*
 * Since 6.2, the calls with the plain names expect the reservation lock to be held.
 * Kbuild looks for a backport of that.
 */
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 2, 0) && !defined(GPUBUF_HAVE_UNLOCKED_MAP)
#define dma_buf_map_attachment_unlocked		dma_buf_map_attachment
#define dma_buf_unmap_attachment_unlocked	dma_buf_unmap_attachment
#endif

/* Before 5.11, being charged to a cgroup is a page type, and vm_insert_page() refuses those. */
#ifdef PG_kmemcg
#define GPUBUF_ACCOUNT_MAPPED	0
#else
#define GPUBUF_ACCOUNT_MAPPED	__GFP_ACCOUNT
#endif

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

/* A dma-buf's kernel mapping was a pointer, then a dma_buf_map, and is now an iosys_map. */
#if defined(DMA_BUF_MAP_INIT_VADDR) && !defined(IOSYS_MAP_INIT_VADDR)
#define iosys_map		dma_buf_map
#define iosys_map_set_vaddr	dma_buf_map_set_vaddr
#endif

/*
 * These define name_op(), with this kernel's signature for dma_buf_ops, around
 * "void *name(struct dma_buf *)", which fails with NULL, and "void name(struct dma_buf *)".
 */
#if defined(DMA_BUF_MAP_INIT_VADDR) || defined(IOSYS_MAP_INIT_VADDR)
#define GPUBUF_DEFINE_VMAP_OP(name)						\
static int name##_op(struct dma_buf *dmabuf, struct iosys_map *map)		\
{										\
	void *vaddr = name(dmabuf);						\
										\
	if (!vaddr)								\
		return -ENOMEM;							\
	iosys_map_set_vaddr(map, vaddr);					\
	return 0;								\
}

#define GPUBUF_DEFINE_VUNMAP_OP(name)						\
static void name##_op(struct dma_buf *dmabuf, struct iosys_map *map)		\
{										\
	name(dmabuf);								\
}
#else
#define GPUBUF_DEFINE_VMAP_OP(name)						\
static void *name##_op(struct dma_buf *dmabuf)					\
{										\
	return name(dmabuf);							\
}

#define GPUBUF_DEFINE_VUNMAP_OP(name)						\
static void name##_op(struct dma_buf *dmabuf, void *vaddr)			\
{										\
	name(dmabuf);								\
}
#endif

#endif /* GPUBUF_COMPAT_H */
