/* SPDX-License-Identifier: MIT */
/* Equal slots in one buffer, reused only after the GPU is done. Include <gpubuf/gpubuf.h>. */
#ifndef GPUBUF_C_POOL_H
#define GPUBUF_C_POOL_H

#include <gpubuf/c/buffer.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gpubuf_pool gpubuf_pool;

#define GPUBUF_MAX_SLOTS 4096

/* The most streams and uploads that one slot or frame can have, together. */
#define GPUBUF_MAX_FRAME_STREAMS 4

typedef struct gpubuf_slot {
    void *host;    /* page-aligned; NULL in device memory */
    void *device;  /* for the pool's GPU; NULL in host memory made with GPUBUF_NO_GPU */
    size_t size;   /* as asked for */
    size_t offset; /* in the pool's buffer */
    size_t index;
    const gpubuf_buffer *buffer;
} gpubuf_slot;

/*
 * Allocates one buffer and divides it into `slot_count` page-aligned slots. `options` may be NULL.
 *
 * Errors: INVALID if `slot_size` is 0, `slot_count` is not 1 to GPUBUF_MAX_SLOTS, or the segment
 * size would split a slot; those of gpubuf_buffer_create().
 */
int gpubuf_pool_create(size_t slot_size, size_t slot_count, const gpubuf_memory_options *options,
                       gpubuf_pool **pool);

/* Waits for the streams given to gpubuf_pool_release_after(), then destroys the buffer. */
void gpubuf_pool_destroy(gpubuf_pool *pool);

/* The buffer behind the slots. It belongs to the pool. */
const gpubuf_buffer *gpubuf_pool_buffer(const gpubuf_pool *pool);

/*
 * Takes a free slot. The slot is not cleared, so it holds whatever its last user wrote.
 *
 * Errors: TIMEOUT if no slot became free in time; GPU_RESET after cudaDeviceReset().
 */
int gpubuf_pool_acquire(gpubuf_pool *pool, int64_t timeout_ns, gpubuf_slot *slot);

/*
 * Gets an acquired slot's device pointer, and ties the slot to `stream`: after it is released, it
 * is not reused until the stream has finished the work queued by then. The stream must exist until
 * the release. See gpubuf_stream for `gpu`.
 *
 * Errors: INVALID if the slot is not acquired, or the stream is being captured into a graph; LIMIT
 * beyond GPUBUF_MAX_FRAME_STREAMS; CUDA errors.
 */
int gpubuf_pool_tie(gpubuf_pool *pool, size_t index, gpubuf_stream stream, int gpu, void **device);

/*
 * Frees a slot, after the streams that it is tied to. This blocks only if one of those is being
 * captured into a graph, or gpubuf_pool_release_after() has refused the slot because of a capture.
 * It then waits for the work queued in that stream's context.
 *
 * Errors: INVALID if the slot is not acquired.
 */
int gpubuf_pool_release(gpubuf_pool *pool, size_t index);

/*
 * Releases a slot in stream order, without blocking. The slot becomes free when `stream` has
 * finished the work queued so far, or when the GPU has faulted. See gpubuf_stream for `gpu`.
 * If `gpu` is given with a default stream while a context other than the primary one is current,
 * the call first waits for the primary context's default stream.
 *
 * Errors: INVALID if the slot is not acquired, or the stream is being captured into a graph; CUDA
 * errors. After INVALID the caller still holds the slot. After any other error it has been
 * released.
 */
int gpubuf_pool_release_after(gpubuf_pool *pool, size_t index, gpubuf_stream stream, int gpu);

#ifdef __cplusplus
}
#endif

#endif
