/* SPDX-License-Identifier: MIT */
/* Device memory for a kernel's temporaries, kept between calls. Include <gpubuf/gpubuf.h>. */
#ifndef GPUBUF_C_SCRATCH_H
#define GPUBUF_C_SCRATCH_H

#include <gpubuf/c/core.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gpubuf_scratch gpubuf_scratch;

/* Creates a handle with no memory yet. Errors: CUDA errors. */
int gpubuf_scratch_create(int gpu, gpubuf_scratch **scratch);

/* Blocks until the kernels of the primary context, and of each stream's context, have ended. */
void gpubuf_scratch_destroy(gpubuf_scratch *scratch);

/*
 * Gets at least `size` bytes of device memory, for work that is queued on `stream` before the next
 * call. The pointer stays the same as long as the size fits. Otherwise the block is replaced in
 * stream order, and its contents are unspecified. With another stream than in the last call, this
 * first waits for the work queued in that one's context.
 *
 * Errors: INVALID if `size` is 0, or the stream is being captured into a graph or is on another
 * GPU, or is in a context that cannot reach the memory; NO_MEMORY if device memory is short; CUDA
 * errors.
 */
int gpubuf_scratch_get(gpubuf_scratch *scratch, size_t size, gpubuf_stream stream, void **device);

#ifdef __cplusplus
}
#endif

#endif
