/* SPDX-License-Identifier: MIT */
/* The writer's side of a ring: frames in order, for readers in any process. Include
 * <gpubuf/gpubuf.h>. */
#ifndef GPUBUF_C_RING_H
#define GPUBUF_C_RING_H

#include <gpubuf/c/format.h>
#include <gpubuf/c/pool.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gpubuf_ring gpubuf_ring;

#define GPUBUF_MAX_READERS 32

/* From 2 to GPUBUF_MAX_SLOTS slots of format->frame_size bytes. `options` may be NULL. */
int gpubuf_ring_create(const gpubuf_format *format, size_t slot_count,
                       const gpubuf_memory_options *options, gpubuf_ring **ring);

/* Ends the stream. Readers keep the memory, and still get the frames that were published. */
void gpubuf_ring_destroy(gpubuf_ring *ring);

/* Both belong to the ring. */
const gpubuf_buffer *gpubuf_ring_buffer(const gpubuf_ring *ring);
const gpubuf_format *gpubuf_ring_format(const gpubuf_ring *ring);

/* Takes a slot that no reader holds or awaits. The writer may hold any number at once. */
int gpubuf_ring_acquire(gpubuf_ring *ring, int64_t timeout_ns, gpubuf_slot *slot);

/* The source says that the frame's contents may be wrong. */
#define GPUBUF_FRAME_DAMAGED (1U << 0)

typedef struct gpubuf_publish_options {
    uint32_t struct_size;
    uint32_t flags;          /* GPUBUF_FRAME_* */
    int64_t timestamp_ns;    /* passed on as it is; CLOCK_MONOTONIC is the custom */
    uint64_t bytes_used;     /* 0 is the format's frame_size */
    uint64_t lost_at_source; /* frames since the last one that the source itself lost */
    uint64_t lost_to_stall;  /* and those that it dropped for want of a slot */
} gpubuf_publish_options;

#define GPUBUF_PUBLISH_OPTIONS_INIT                                                                \
    { sizeof(gpubuf_publish_options), 0, 0, 0, 0, 0 }

/* Hands an acquired slot to the readers. Never waits. `options` may be NULL. */
int gpubuf_ring_publish(gpubuf_ring *ring, size_t index, const gpubuf_publish_options *options);

/* Gives an acquired slot back unpublished. */
int gpubuf_ring_release(gpubuf_ring *ring, size_t index);

/*
 * After their pending frames, readers get GPUBUF_END if `status` is GPUBUF_OK, and otherwise that
 * error with `message`. Acquiring and publishing then give GPUBUF_END. Only the first call counts.
 */
int gpubuf_ring_end(gpubuf_ring *ring, int status, const char *message);

/*
 * Lets other processes read the ring through a Unix socket at `path`: those of this user and root,
 * and the members of `group` (a name or a number) unless it is NULL. A dead writer's socket is
 * replaced, and nothing else is. Once for each ring.
 */
int gpubuf_ring_share(const gpubuf_ring *ring, const char *path, const char *group);

typedef struct gpubuf_ring_stats {
    uint32_t struct_size;
    uint32_t readers;
    uint64_t slot_count;
    uint64_t slots_in_use; /* held or awaited by a reader */
    uint64_t published;
    uint64_t lost_at_source;
    uint64_t lost_to_stall;
} gpubuf_ring_stats;

int gpubuf_ring_get_stats(const gpubuf_ring *ring, gpubuf_ring_stats *stats);

/* ---- For a vendor's SDK ---- */

/* Any slot, acquired or not, to announce it. */
int gpubuf_ring_get_slot(const gpubuf_ring *ring, size_t index, gpubuf_slot *slot);

/* The slot that `host` points into, to publish what the SDK has filled. */
int gpubuf_ring_find_slot(const gpubuf_ring *ring, const void *host, gpubuf_slot *slot);

/*
 * Callbacks, whose context is the gpubuf_ring. Allocating acquires a slot without waiting, or gives
 * NULL. The slot is the SDK's until freed: after a publish, gpubuf_ring_acquire() gives it again to
 * requeue. Freeing releases it if it is acquired, and never takes it from a reader.
 */
void *gpubuf_ring_allocate_slot(void *ring, size_t size);
void gpubuf_ring_free_slot(void *ring, void *host);

#ifdef __cplusplus
}
#endif

#endif
