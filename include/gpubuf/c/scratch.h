/* SPDX-License-Identifier: MIT */
/* Device memory for a kernel's temporaries, kept between calls. Include <gpubuf/gpubuf.h>. */
#ifndef GPUBUF_C_SCRATCH_H
#define GPUBUF_C_SCRATCH_H

#include <gpubuf/c/core.h>

#ifdef __cplusplus
extern "C" {
#endif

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

#endif
