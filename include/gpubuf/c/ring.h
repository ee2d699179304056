/* SPDX-License-Identifier: MIT */
/*
 * The writer's side of a ring, which passes frames in order to readers in any process. Include
 * <gpubuf/gpubuf.h>.
 */
#ifndef GPUBUF_C_RING_H
#define GPUBUF_C_RING_H

#include <gpubuf/c/format.h>
#include <gpubuf/c/pool.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gpubuf_ring gpubuf_ring;

#define GPUBUF_MAX_READERS 32

/*
 * Creates a ring of 2 to GPUBUF_MAX_SLOTS slots, each of format->frame_size bytes. `options` may be
 * NULL.
 *
 * Errors: INVALID for a bad slot count or an inconsistent format, such as a plane outside the
 * frame; those of
 * gpubuf_pool_create().
 */
int gpubuf_ring_create(const gpubuf_format *format, size_t slot_count,
                       const gpubuf_memory_options *options, gpubuf_ring **ring);

#define GPUBUF_MAX_META_SIZE 65536

/*
 * Slots are acquired in the order 0, 1, 2, ... and then from 0 again. If the next one is not free,
 * gpubuf_ring_acquire() waits for it. This is for a card with a fixed cycle of descriptors.
 */
#define GPUBUF_RING_IN_ORDER (1U << 0)

/*
 * The source cannot wait, so only a reader that is behind loses frames. If no slot is free,
 * gpubuf_ring_acquire() takes back the oldest frame that no reader holds, and the readers that had
 * not read it count it as dropped. It does so only when the writer has at most one slot left to
 * fill. This excludes GPUBUF_RING_IN_ORDER.
 */
#define GPUBUF_RING_LIVE (1U << 1)

typedef struct gpubuf_ring_options {
    uint32_t struct_size;
    uint32_t flags;     /* GPUBUF_RING_* */
    uint64_t meta_size; /* the most bytes of metadata for one frame, up to GPUBUF_MAX_META_SIZE */
    /*
     * A reader that keeps the writer waiting for this long loses the frames that it has not taken.
     * 0 means never. A ring with GPUBUF_RING_IN_ORDER cannot have one.
     */
    int64_t stall_timeout_ns;
} gpubuf_ring_options;

#define GPUBUF_RING_OPTIONS_INIT                                                                   \
    { sizeof(gpubuf_ring_options), 0, 0, 0 }

/*
 * The same, with options for the ring itself. `memory` and `options` may be NULL.
 *
 * Errors: INVALID for a bad option; those of gpubuf_ring_create().
 */
int gpubuf_ring_create_with(const gpubuf_format *format, size_t slot_count,
                            const gpubuf_memory_options *memory, const gpubuf_ring_options *options,
                            gpubuf_ring **ring);

/*
 * Waits for the streams that are still writing published frames. The memory stays valid for
 * readers, which get all of the published frames. After those they get GPUBUF_ERROR_SYSTEM, unless
 * gpubuf_ring_end() has been called.
 */
void gpubuf_ring_destroy(gpubuf_ring *ring);

/* Both belong to the ring. */
const gpubuf_buffer *gpubuf_ring_buffer(const gpubuf_ring *ring);
const gpubuf_format *gpubuf_ring_format(const gpubuf_ring *ring);

/*
 * Takes a free slot: one whose frame no reader holds or has yet to read. The writer may hold any
 * number of slots at once.
 *
 * Errors: TIMEOUT if no slot became free in time; GPUBUF_END once the ring has ended; GPU once a
 * stream that was writing a frame has faulted; GPU_RESET after cudaDeviceReset().
 */
int gpubuf_ring_acquire(gpubuf_ring *ring, int64_t timeout_ns, gpubuf_slot *slot);

/*
 * Gets an acquired slot's device pointer, and ties the slot to `stream`. Readers then get the frame
 * only when the stream has finished the work queued before gpubuf_ring_publish(). The stream must
 * exist until the slot is published or released. With a per-thread default stream, do that on the
 * same thread. See gpubuf_stream for `gpu`.
 *
 * Errors: INVALID if the slot is not acquired or has begun, or the stream is being captured into a
 * graph or is on another GPU than the ring's device memory; LIMIT beyond GPUBUF_MAX_FRAME_STREAMS;
 * CUDA errors.
 */
int gpubuf_ring_tie(gpubuf_ring *ring, size_t index, gpubuf_stream stream, int gpu, void **device);

/* The source says that the contents may be wrong, or bytes_used ends inside the frame's planes. */
#define GPUBUF_FRAME_DAMAGED (1U << 0)

/* Only in a format with GPUBUF_FIELDS_ALTERNATE: the frame is a bottom field, not a top one. */
#define GPUBUF_FRAME_BOTTOM_FIELD (1U << 1)

/* For an early reader: the frame's description is not final. See gpubuf_reader_wait_published(). */
#define GPUBUF_FRAME_ARRIVING (1U << 2)

/* For publishing: the frame has no bytes. Readers get a bytes_used of 0, and not this flag. */
#define GPUBUF_PUBLISH_EMPTY (1U << 16)

/*
 * For publishing: the slot also stays acquired, and tied, until gpubuf_ring_release(). The writer
 * can go on reading it. Its delivery is not delayed.
 */
#define GPUBUF_PUBLISH_KEEP (1U << 17)

/* As a timestamp: the time of the call, on CLOCK_MONOTONIC. */
#define GPUBUF_TIMESTAMP_NOW INT64_MIN

struct gpubuf_frame;

typedef struct gpubuf_publish_options {
    uint32_t struct_size;
    uint32_t flags;          /* GPUBUF_FRAME_DAMAGED, GPUBUF_PUBLISH_* */
    int64_t timestamp_ns;    /* GPUBUF_TIMESTAMP_NOW, or a time on any clock */
    uint64_t bytes_used;     /* 0 means the format's frame_size */
    uint64_t lost_at_source; /* frames since the last one that the source itself lost */
    uint64_t lost_to_stall;  /* frames since the last one that it dropped for lack of a slot */
    const void *meta;        /* bytes that are copied, and go with the frame */
    uint64_t meta_size;      /* at most the ring's */
    /* Bytes by which each plane of this frame starts after its offset in the format. */
    uint32_t plane_shifts[GPUBUF_MAX_PLANES];
    /*
     * The frame that this one was made from, or NULL. It passes on its damage and its losses, with
     * `dropped` as lost_to_stall. So it does its timestamp and metadata, unless those are given.
     * With GPUBUF_FRAME_ARRIVING its damage is not known yet, so the slot must be tied to a stream.
     */
    const struct gpubuf_frame *like;
} gpubuf_publish_options;

#define GPUBUF_PUBLISH_OPTIONS_INIT                                                                \
    { sizeof(gpubuf_publish_options), 0, GPUBUF_TIMESTAMP_NOW, 0, 0, 0, NULL, 0, {0}, NULL }

/*
 * Passes an acquired slot to the readers. Never waits. `options` may be NULL.
 *
 * Readers get frames in the order of these calls, each once its tied streams have finished the work
 * queued so far. If such a stream faults, every frame not yet delivered is dropped, and the ring
 * ends with GPUBUF_ERROR_GPU.
 *
 * Errors: INVALID if the slot is not acquired or is published already, bytes_used exceeds the frame
 * size, is less than was advanced or is not 0 in an empty frame, the metadata is too long, a
 * shifted plane ends past the frame, a flag is unknown, or a tied stream is being captured into a
 * graph; GPUBUF_END once the ring has ended; GPU after a fault. After an error the slot is still
 * acquired.
 */
int gpubuf_ring_publish(gpubuf_ring *ring, size_t index, const gpubuf_publish_options *options);

/*
 * Returns a slot without publishing it. It is reused once its tied streams have finished the work
 * queued so far. This blocks only if one of them is being captured into a graph: it then waits for
 * the work already queued in that stream's context. A frame that has begun is abandoned.
 *
 * Errors: INVALID if the slot is not acquired.
 */
int gpubuf_ring_release(gpubuf_ring *ring, size_t index);

/*
 * Ends the stream, without waiting. After all of the published frames, readers get GPUBUF_END if
 * `status` is GPUBUF_OK. Otherwise they get `status` as an error, with `message` truncated to 255
 * bytes. GPUBUF_ERROR_INCOMPLETE, which is about one frame, becomes GPUBUF_ERROR_SYSTEM.
 * Frames that have begun are abandoned. Only the first call has any effect.
 *
 * Errors: INVALID if `status` is GPUBUF_ERROR_TIMEOUT, or is not a gpubuf_status.
 */
int gpubuf_ring_end(gpubuf_ring *ring, int status, const char *message);

/*
 * Lets other processes read the ring through a Unix socket at `path`. This user and root may
 * connect, and so may the members of `group` (a name or a number) unless it is NULL. A socket left
 * at `path` by a dead writer is replaced.
 *
 * Errors: INVALID if the ring is already shared, the group does not exist, or the path is not 1 to
 * 107 bytes long; BUSY if the path is a socket in use, or a file that is not a socket; PERMISSION
 * if another user's socket is there, or this user may not create the socket or give it to the
 * group.
 */
int gpubuf_ring_share(const gpubuf_ring *ring, const char *path, const char *group);

/*
 * Waits until the ring has at least `count` readers that have not stopped.
 *
 * Errors: TIMEOUT; GPUBUF_END once the ring has ended; INVALID above GPUBUF_MAX_READERS.
 */
int gpubuf_ring_wait_for_readers(const gpubuf_ring *ring, uint32_t count, int64_t timeout_ns);

typedef struct gpubuf_ring_stats {
    uint32_t struct_size;
    uint32_t readers;
    uint64_t slot_count;
    uint64_t slots_in_use; /* held or not yet read by a reader, or waiting for a stream */
    uint64_t published;    /* not counting frames that still wait for a stream */
    uint64_t lost_at_source;
    uint64_t lost_to_stall;
} gpubuf_ring_stats;

int gpubuf_ring_get_stats(const gpubuf_ring *ring, gpubuf_ring_stats *stats);

/* ---- For a vendor's SDK ---- */

/*
 * Says that an acquired slot has been queued with a device or an SDK. While two or more slots are
 * queued, the lack of a free one is not a stall. The slot stays acquired until it is published.
 *
 * Errors: INVALID if the slot is not acquired, or has begun or been published.
 */
int gpubuf_ring_queue(gpubuf_ring *ring, size_t index);

/*
 * Describes any slot, acquired or not, so that it can be registered with the SDK.
 *
 * Errors: INVALID if `index` is out of range.
 */
int gpubuf_ring_get_slot(const gpubuf_ring *ring, size_t index, gpubuf_slot *slot);

/*
 * Finds the slot that `host` points into, so that a buffer that the SDK filled can be published.
 *
 * Errors: INVALID if `host` is in none of the slots; UNSUPPORTED in device memory.
 */
int gpubuf_ring_find_slot(const gpubuf_ring *ring, const void *host, gpubuf_slot *slot);

/*
 * Allocator callbacks for an SDK. Pass the gpubuf_ring as their context pointer.
 *
 * Allocating acquires a slot without waiting. It returns NULL if no slot is free, `size` does not
 * fit a slot, or the ring has ended. The slot is not allocated again until the SDK frees it. After
 * you publish it, gpubuf_ring_acquire() returns it once the readers have finished, and you can
 * queue it with the SDK again.
 *
 * Freeing releases the slot if it is acquired. A reader that holds the slot keeps it.
 */
void *gpubuf_ring_allocate_slot(void *ring, size_t size);
void gpubuf_ring_free_slot(void *ring, void *host);

#ifdef __cplusplus
}
#endif

#endif
