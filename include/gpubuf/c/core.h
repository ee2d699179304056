/* SPDX-License-Identifier: MIT */
/* Errors, and the few things that every call shares. Include <gpubuf/gpubuf.h>. */
#ifndef GPUBUF_C_CORE_H
#define GPUBUF_C_CORE_H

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
    GPUBUF_ERROR_SYSTEM = -8,       /* any other failed system call */
    GPUBUF_ERROR_NO_GPU = -9,       /* no CUDA driver, or no such GPU */
    GPUBUF_ERROR_GPU = -10,         /* a CUDA call failed, as they all do after a kernel faults */
    GPUBUF_ERROR_GPU_RESET = -11,   /* cudaDeviceReset() ended this handle's use of the GPU */
    GPUBUF_ERROR_FORKED = -12,      /* the handle, or CUDA, belongs to the parent process */
    GPUBUF_ERROR_NO_DEVICE = -13,   /* no such card or camera, or it has gone */
    GPUBUF_ERROR_UNREACHABLE = -14, /* the card cannot address this memory */
    GPUBUF_ERROR_NO_WRITER = -15,   /* no ring is shared there, or its writer has died */
    GPUBUF_ERROR_PROTOCOL = -16,    /* another version of the ring, or one that is corrupt */
    GPUBUF_END = -17                /* the stream is over, and ended well */
} gpubuf_status;

/* What this thread's last failed call was asked, why it failed, and what to do. Never NULL. */
const char *gpubuf_last_error(void);

/* The GPUBUF_VERSION of the library that is loaded. */
const char *gpubuf_version(void);

/*
 * Both CUstream and cudaStream_t are this type. A default stream is the current context's, or on a
 * thread with none that of the handle's GPU. Where a call also takes a `gpu`, it is that GPU's
 * instead, unless `gpu` is GPUBUF_NO_GPU. Any other stream knows its own.
 */
typedef struct CUstream_st *gpubuf_stream;

#define GPUBUF_NO_GPU (-1)
#define GPUBUF_ANY_NODE (-1)
/* A timeout that never ends. Timeouts are in nanoseconds, and 0 does not wait. */
#define GPUBUF_FOREVER INT64_C(-1)

/* Starts the CUDA driver and counts its GPUs. GPUBUF_ERROR_NO_GPU says why there are none. */
int gpubuf_gpu_count(int *count);

/*
 * Reads a size such as "64M", "64 MB", "1.5GiB" or "0x4000000". Every unit is a power of 1,024, and
 * a fraction is rounded up to a byte. GPUBUF_ERROR_INVALID names what is wrong or ambiguous.
 */
int gpubuf_parse_size(const char *text, uint64_t *bytes);

#ifdef __cplusplus
}
#endif

#endif
