/* SPDX-License-Identifier: MIT */
/* Memory and its GPU registration. Include <gpubuf/gpubuf.h>. */
#ifndef GPUBUF_C_BUFFER_H
#define GPUBUF_C_BUFFER_H

#include <gpubuf/c/core.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gpubuf_buffer gpubuf_buffer;

typedef enum gpubuf_backend {
    GPUBUF_BACKEND_AUTO = 0,    /* the first of the next four that can serve */
    GPUBUF_BACKEND_MODULE = 1,  /* /dev/gpubuf: the only one that is physically contiguous */
    GPUBUF_BACKEND_HUGETLB = 2, /* huge pages that the administrator reserved */
    GPUBUF_BACKEND_THP = 3,     /* transparent huge pages */
    GPUBUF_BACKEND_PAGES = 4,   /* plain pages */
    GPUBUF_BACKEND_FOREIGN = 5  /* from gpubuf_buffer_wrap(); cannot be asked for */
} gpubuf_backend;

/* "auto", "module", "hugetlb", "thp", "pages" or "foreign"; NULL for any other value. */
const char *gpubuf_backend_name(int backend);

/* Each segment must be physically contiguous. */
#define GPUBUF_MEMORY_CONTIGUOUS (1U << 0)

/*
 * Whatever is asked for here is given exactly, or the call fails. An alignment above 4 MiB (on
 * x86-64), or an address limit other than UINT32_MAX, needs CAP_SYS_RAWIO.
 */
typedef struct gpubuf_memory_options {
    uint32_t struct_size;
    int32_t gpu;            /* register with this GPU now; GPUBUF_NO_GPU waits for first use */
    int32_t node;           /* a NUMA node; GPUBUF_ANY_NODE prefers the one nearest the GPU */
    int32_t backend;        /* a gpubuf_backend */
    const char *label;      /* up to 63 bytes, for listings; may be NULL */
    uint64_t flags;         /* GPUBUF_MEMORY_* */
    uint64_t segment_size;  /* whole pages; 0 is one segment a buffer, or one a slot in a pool */
    uint64_t alignment;     /* of each segment's physical address, up to 1 GiB; 0 is a page */
    uint64_t max_phys_addr; /* the highest physical address of any byte; 0 is any */
} gpubuf_memory_options;

#define GPUBUF_MEMORY_OPTIONS_INIT                                                                 \
    { sizeof(gpubuf_memory_options), GPUBUF_NO_GPU, GPUBUF_ANY_NODE, 0, NULL, 0, 0, 0, 0 }

typedef struct gpubuf_buffer_info {
    uint32_t struct_size;
    int32_t backend;             /* a gpubuf_backend, never AUTO */
    int32_t contiguous;          /* 1 if each segment is physically contiguous */
    int32_t node;                /* GPUBUF_ANY_NODE if unknown, or more than one */
    const char *fallback_reason; /* why not a better backend, or ""; lives as long as the buffer */
    uint64_t id;                 /* the module's id for the buffer; 0 on other backends */
    uint64_t segment_size;       /* bytes */
    uint64_t segment_count;
} gpubuf_buffer_info;

/* Allocates `size` zeroed bytes, page-aligned. `options` may be NULL. */
int gpubuf_buffer_create(size_t size, const gpubuf_memory_options *options, gpubuf_buffer **buffer);

/* The mapping is not writable, so kernels may only read it. */
#define GPUBUF_WRAP_READ_ONLY (1U << 0)

/* A buffer over memory that the caller owns, and keeps mapped until the buffer is destroyed. */
int gpubuf_buffer_wrap(void *host, size_t size, int gpu, uint32_t flags, gpubuf_buffer **buffer);

/* If the buffer is registered, this blocks until every running kernel has ended. */
void gpubuf_buffer_destroy(gpubuf_buffer *buffer);

void *gpubuf_buffer_host(const gpubuf_buffer *buffer);
size_t gpubuf_buffer_size(const gpubuf_buffer *buffer);
int gpubuf_buffer_get_info(const gpubuf_buffer *buffer, gpubuf_buffer_info *info);

/* The address that kernels on `gpu` use. The first call, for whichever GPU, registers. */
int gpubuf_buffer_device(const gpubuf_buffer *buffer, int gpu, void **device);

/* The physical address of the byte at `offset`. Needs the module and CAP_SYS_RAWIO. */
int gpubuf_buffer_phys_addr(const gpubuf_buffer *buffer, size_t offset, uint64_t *phys_addr);

#ifdef __cplusplus
}
#endif

#endif
