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
    GPUBUF_BACKEND_AUTO = 0,    /* the first of the next four that succeeds */
    GPUBUF_BACKEND_MODULE = 1,  /* /dev/gpubuf: the only one that is physically contiguous */
    GPUBUF_BACKEND_HUGETLB = 2, /* huge pages that the administrator reserved */
    GPUBUF_BACKEND_THP = 3,     /* transparent huge pages */
    GPUBUF_BACKEND_PAGES = 4,   /* plain pages */
    GPUBUF_BACKEND_FOREIGN = 5, /* from gpubuf_buffer_wrap(); cannot be requested */
    GPUBUF_BACKEND_DEVICE = 6   /* a GPU's own memory, which the CPU cannot address */
} gpubuf_backend;

/* "auto", "module", "hugetlb", "thp", "pages", "foreign" or "device"; otherwise NULL. */
const char *gpubuf_backend_name(int backend);

/* Each segment must be physically contiguous. */
#define GPUBUF_MEMORY_CONTIGUOUS (1U << 0)

/*
 * Every option that is set is a requirement: if it cannot be satisfied, the call fails. A buffer
 * consists of equal segments, each physically contiguous on the module backend. An alignment above
 * 4 MiB (on x86-64), or an address limit other than UINT32_MAX, needs CAP_SYS_RAWIO.
 *
 * Device memory is on `gpu`, or on GPU 0 if that is GPUBUF_NO_GPU. It cannot be contiguous, and
 * takes no node, alignment or address limit.
 */
typedef struct gpubuf_memory_options {
    uint32_t struct_size;
    int32_t gpu;            /* register with this GPU now; GPUBUF_NO_GPU: at first use */
    int32_t node;           /* a NUMA node; GPUBUF_ANY_NODE prefers the one nearest the GPU */
    int32_t backend;        /* a gpubuf_backend */
    const char *label;      /* up to 63 bytes, for listings; may be NULL */
    uint64_t flags;         /* GPUBUF_MEMORY_* */
    uint64_t segment_size;  /* whole pages; 0 means the whole buffer, or one slot in a pool */
    uint64_t alignment;     /* of each segment's physical address, up to 1 GiB; 0 means a page */
    uint64_t max_phys_addr; /* the highest physical address of any byte; 0 means no limit */
} gpubuf_memory_options;

#define GPUBUF_MEMORY_OPTIONS_INIT                                                                 \
    { sizeof(gpubuf_memory_options), GPUBUF_NO_GPU, GPUBUF_ANY_NODE, 0, NULL, 0, 0, 0, 0 }

typedef struct gpubuf_buffer_info {
    uint32_t struct_size;
    int32_t backend;             /* a gpubuf_backend, never AUTO */
    int32_t contiguous;          /* 1 if each segment is physically contiguous */
    int32_t node;                /* GPUBUF_ANY_NODE if unknown, or more than one */
    const char *fallback_reason; /* why earlier backends failed, or ""; owned by the buffer */
    uint64_t id;                 /* the module's id for the buffer; 0 on other backends */
    uint64_t segment_size;       /* bytes */
    uint64_t segment_count;
    int32_t gpu; /* where device memory is; 0 on other backends */
} gpubuf_buffer_info;

/*
 * Allocates `size` zeroed bytes, page-aligned. `options` may be NULL.
 *
 * Errors: INVALID for a size of 0, a bad option or a bad GPUBUF_PROCESS_MAX_* variable; NO_MEMORY
 * if memory is short or too fragmented; LIMIT if the buffer would exceed a cap; UNSUPPORTED if the
 * options need a backend that is unavailable, or that cannot satisfy them; PERMISSION if they need
 * access to /dev/gpubuf or CAP_SYS_RAWIO; CUDA errors if they name a GPU or device memory.
 */
int gpubuf_buffer_create(size_t size, const gpubuf_memory_options *options, gpubuf_buffer **buffer);

/* The mapping is not writable, so kernels may only read it. */
#define GPUBUF_WRAP_READ_ONLY (1U << 0)

/*
 * Creates a buffer over memory that the caller owns. The caller must keep it mapped until the
 * buffer is destroyed. Unless `gpu` is GPUBUF_NO_GPU, the memory is registered with CUDA now.
 *
 * Errors: INVALID for an empty range or an unknown flag; with a GPU, those of
 * gpubuf_buffer_device().
 */
int gpubuf_buffer_wrap(void *host, size_t size, int gpu, uint32_t flags, gpubuf_buffer **buffer);

/*
 * If the buffer is registered, this blocks until running kernels have ended: those of the primary
 * contexts that it was used with, and of each context that was current in gpubuf_buffer_device() or
 * is current now. The caller must synchronize any other context that uses the buffer.
 */
void gpubuf_buffer_destroy(gpubuf_buffer *buffer);

/* NULL for device memory, and gpubuf_last_error() then says so. */
void *gpubuf_buffer_host(const gpubuf_buffer *buffer);

size_t gpubuf_buffer_size(const gpubuf_buffer *buffer);
int gpubuf_buffer_get_info(const gpubuf_buffer *buffer, gpubuf_buffer_info *info);

/*
 * Gets the device pointer for kernels on `gpu`. The first call registers the buffer with CUDA, for
 * all GPUs.
 *
 * Errors: CUDA errors. For wrapped memory, also BUSY if other code has already registered part of
 * it, and INVALID if CUDA cannot pin it. For device memory, INVALID if it is on another GPU.
 */
int gpubuf_buffer_device(const gpubuf_buffer *buffer, int gpu, void **device);

/*
 * Gets the physical address of the byte at `offset`.
 *
 * Errors: INVALID if `offset` is outside the buffer; UNSUPPORTED unless this process allocated the
 * buffer from the module; PERMISSION without CAP_SYS_RAWIO.
 */
int gpubuf_buffer_phys_addr(const gpubuf_buffer *buffer, size_t offset, uint64_t *phys_addr);

#ifdef __cplusplus
}
#endif

#endif
