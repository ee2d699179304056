/* SPDX-License-Identifier: MIT */
/*
 * The C ABI of libgpubuf: host memory that devices fill and CUDA kernels use in place.
 *
 * A call that returns int gives GPUBUF_OK or a negative gpubuf_status. Any thread may use any
 * handle, except while it is being destroyed. Destroying NULL does nothing. The library never
 * prints or exits, and leaves the caller's current CUDA context as it was.
 *
 * Structs that start with struct_size can grow. Start options from their _INIT macro, and set
 * struct_size in a struct that the library fills in.
 */
#ifndef GPUBUF_H
#define GPUBUF_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define GPUBUF_VERSION "0.1.0"

typedef enum gpubuf_status {
    GPUBUF_OK = 0,
    GPUBUF_ERROR_INVALID = -1,     /* a bad argument, or a call out of order */
    GPUBUF_ERROR_NO_MEMORY = -2,   /* too little memory, or no run that is long enough */
    GPUBUF_ERROR_LIMIT = -3,       /* past a cap */
    GPUBUF_ERROR_PERMISSION = -4,  /* the caller lacks a right */
    GPUBUF_ERROR_UNSUPPORTED = -5, /* this machine, device or backend cannot do that */
    GPUBUF_ERROR_BUSY = -6,        /* something else has it */
    GPUBUF_ERROR_TIMEOUT = -7,
    GPUBUF_ERROR_SYSTEM = -8,     /* any other failed system call */
    GPUBUF_ERROR_NO_GPU = -9,     /* no CUDA driver, or no such GPU */
    GPUBUF_ERROR_GPU = -10,       /* a CUDA call failed, as they all do after a kernel faults */
    GPUBUF_ERROR_GPU_RESET = -11, /* cudaDeviceReset() ended this handle's use of the GPU */
    GPUBUF_ERROR_FORKED = -12     /* the handle, or CUDA, belongs to the parent process */
} gpubuf_status;

/* What this thread's last failed call was asked, why it failed, and what to do. Never NULL. */
const char *gpubuf_last_error(void);

/* The GPUBUF_VERSION of the library that is loaded. */
const char *gpubuf_version(void);

/* Both CUstream and cudaStream_t are this type. */
typedef struct CUstream_st *gpubuf_stream;

#define GPUBUF_NO_GPU (-1)
#define GPUBUF_ANY_NODE (-1)
/* A timeout that never ends. Timeouts are in nanoseconds, and 0 does not wait. */
#define GPUBUF_FOREVER INT64_C(-1)

/* Starts the CUDA driver and counts its GPUs. GPUBUF_ERROR_NO_GPU says why there are none. */
int gpubuf_gpu_count(int *count);

/* ---- Buffers ---- */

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

/* Whatever is asked for here is given exactly, or the call fails. */
typedef struct gpubuf_memory_options {
    uint32_t struct_size;
    int32_t gpu;            /* register with this GPU now; GPUBUF_NO_GPU waits for first use */
    int32_t node;           /* a NUMA node; GPUBUF_ANY_NODE prefers the one nearest the GPU */
    int32_t backend;        /* a gpubuf_backend */
    uint64_t flags;         /* GPUBUF_MEMORY_* */
    uint64_t segment_size;  /* whole pages; 0 is one segment a buffer, or one a slot in a pool */
    uint64_t alignment;     /* of each segment's physical address, up to 1 GiB; 0 is a page */
    uint64_t max_phys_addr; /* the highest physical address of any byte; 0 is any */
    const char *label;      /* up to 63 bytes, for listings; may be NULL */
} gpubuf_memory_options;

#define GPUBUF_MEMORY_OPTIONS_INIT                                                                 \
    { sizeof(gpubuf_memory_options), GPUBUF_NO_GPU, GPUBUF_ANY_NODE, 0, 0, 0, 0, 0, NULL }

typedef struct gpubuf_buffer_info {
    uint32_t struct_size;
    int32_t backend;       /* a gpubuf_backend, never AUTO */
    int32_t contiguous;    /* 1 if each segment is physically contiguous */
    int32_t node;          /* GPUBUF_ANY_NODE if unknown, or more than one */
    uint64_t id;           /* the module's id for the buffer; 0 on other backends */
    uint64_t segment_size; /* bytes */
    uint64_t segment_count;
    const char *fallback_reason; /* why not a better backend, or ""; lives as long as the buffer */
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

/* ---- Pools: equal slots in one buffer, reused only after the GPU is done with them ---- */

typedef struct gpubuf_pool gpubuf_pool;

#define GPUBUF_MAX_SLOTS 4096

/* This struct never grows. */
typedef struct gpubuf_slot {
    void *host;    /* page-aligned */
    void *device;  /* for the pool's GPU; NULL in a pool made with GPUBUF_NO_GPU */
    size_t size;   /* as asked for */
    size_t offset; /* in the pool's buffer */
    size_t index;
} gpubuf_slot;

int gpubuf_pool_create(size_t slot_size, size_t slot_count, const gpubuf_memory_options *options,
                       gpubuf_pool **pool);

/* Waits for the streams given to gpubuf_pool_release_after(), then destroys the buffer. */
void gpubuf_pool_destroy(gpubuf_pool *pool);

/* The buffer behind the slots. It belongs to the pool. */
const gpubuf_buffer *gpubuf_pool_buffer(const gpubuf_pool *pool);

/* Takes a free slot. It still holds whatever its last user left in it. */
int gpubuf_pool_acquire(gpubuf_pool *pool, int64_t timeout_ns, gpubuf_slot *slot);

int gpubuf_pool_release(gpubuf_pool *pool, size_t index);

/*
 * Returns at once. The slot is free again when `stream` has finished the work queued so far, or
 * when the GPU has faulted. After GPUBUF_ERROR_INVALID the caller still holds the slot; after any
 * other error it has been released.
 */
int gpubuf_pool_release_after(gpubuf_pool *pool, size_t index, gpubuf_stream stream);

/* ---- Scratch: device memory for a kernel's temporaries, kept between calls ---- */

typedef struct gpubuf_scratch gpubuf_scratch;

int gpubuf_scratch_create(int gpu, gpubuf_scratch **scratch);

/* Blocks until every running kernel has ended. */
void gpubuf_scratch_destroy(gpubuf_scratch *scratch);

/*
 * At least `size` bytes for work queued on `stream` before the next call. The pointer stays the
 * same while the size fits. Growth is in stream order, and leaves the contents unspecified.
 */
int gpubuf_scratch_get(gpubuf_scratch *scratch, size_t size, gpubuf_stream stream, void **device);

#ifdef __cplusplus
}
#endif

#endif /* GPUBUF_H */
