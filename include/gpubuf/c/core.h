/* SPDX-License-Identifier: MIT */
/* Errors, and the few things that every call shares. Include <gpubuf/gpubuf.h>. */
#ifndef GPUBUF_C_CORE_H
#define GPUBUF_C_CORE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define GPUBUF_VERSION "0.3.0"

typedef enum gpubuf_status {
    GPUBUF_OK = 0,
    GPUBUF_ERROR_INVALID = -1,     /* a bad argument, or a call out of order */
    GPUBUF_ERROR_NO_MEMORY = -2,   /* too little memory, or too fragmented */
    GPUBUF_ERROR_LIMIT = -3,       /* a memory cap or another limit would be exceeded */
    GPUBUF_ERROR_PERMISSION = -4,  /* the caller lacks a permission or capability */
    GPUBUF_ERROR_UNSUPPORTED = -5, /* this machine, device or backend cannot do that */
    GPUBUF_ERROR_BUSY = -6,        /* the device, path or memory is already in use */
    GPUBUF_ERROR_TIMEOUT = -7,
    GPUBUF_ERROR_SYSTEM = -8,       /* any other failed system call */
    GPUBUF_ERROR_NO_GPU = -9,       /* no CUDA driver, or no such GPU */
    GPUBUF_ERROR_GPU = -10,         /* a CUDA call failed, as they all do after a kernel faults */
    GPUBUF_ERROR_GPU_RESET = -11,   /* cudaDeviceReset() ended this handle's use of the GPU */
    GPUBUF_ERROR_FORKED = -12,      /* the handle, or CUDA, belongs to the parent process */
    GPUBUF_ERROR_NO_DEVICE = -13,   /* no such card or camera, or it has gone */
    GPUBUF_ERROR_UNREACHABLE = -14, /* the card cannot address this memory */
    GPUBUF_ERROR_NO_WRITER = -15,   /* no ring is shared there, or its writer has died */
    GPUBUF_ERROR_PROTOCOL =
        -16,          /* a ring or the module has another version, or a ring is corrupt */
    GPUBUF_END = -17, /* the stream of frames has ended normally */
    GPUBUF_ERROR_INCOMPLETE = -18 /* the bytes of a frame that were waited for will never come */
} gpubuf_status;

/*
 * The message for this thread's last failed call: the request, the cause and a suggested fix. Never
 * NULL.
 */
const char *gpubuf_last_error(void);

/* The GPUBUF_VERSION of the library that is loaded. */
const char *gpubuf_version(void);

/*
 * Both CUstream and cudaStream_t are this type.
 *
 * A stream that you created identifies its own context. A default stream, such as NULL, is that of
 * the thread's current context. If there is none, it is that of the primary context of the handle's
 * GPU. Where a call has a `gpu` argument other than GPUBUF_NO_GPU, and no context of that GPU is
 * current, it is that of that GPU's primary context.
 */
typedef struct CUstream_st *gpubuf_stream;

#define GPUBUF_NO_GPU (-1)
#define GPUBUF_ANY_NODE (-1)
/* Waits indefinitely. Other timeouts are in nanoseconds, and 0 does not wait. */
#define GPUBUF_FOREVER INT64_C(-1)

/*
 * Initializes the CUDA driver and counts its GPUs.
 *
 * Errors: NO_GPU if there is no usable driver or no GPU; FORKED if the parent process started CUDA.
 */
int gpubuf_gpu_count(int *count);

/*
 * Parses a size such as "64M", "64 MB", "1.5GiB" or "0x4000000". Every unit is a power of 1,024,
 * and a fraction is rounded up to a byte.
 *
 * Errors: INVALID if the text is malformed or ambiguous, or the size overflows 64 bits.
 */
int gpubuf_parse_size(const char *text, uint64_t *bytes);

#ifdef __cplusplus
}
#endif

#endif
