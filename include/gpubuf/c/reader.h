/* SPDX-License-Identifier: MIT */
/* Reading a ring, in the writer's process or another. Include <gpubuf/gpubuf.h>. */
#ifndef GPUBUF_C_READER_H
#define GPUBUF_C_READER_H

#include <gpubuf/c/ring.h>
#include <gpubuf/c/scratch.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gpubuf_reader gpubuf_reader;

typedef enum gpubuf_read_mode {
    GPUBUF_READ_EVERY = 0, /* every frame, in order; falling behind holds the writer back */
    GPUBUF_READ_LATEST = 1 /* the newest frame, dropping those before it */
} gpubuf_read_mode;

typedef struct gpubuf_reader_options {
    uint32_t struct_size;
    int32_t mode;    /* a gpubuf_read_mode */
    int32_t gpu;     /* register with this GPU before joining; GPUBUF_NO_GPU waits for first use */
    uint32_t flags;  /* none yet: 0 */
    int64_t spin_ns; /* how long the wait for each frame spins before it sleeps; may be
                        GPUBUF_FOREVER */
} gpubuf_reader_options;

#define GPUBUF_READER_OPTIONS_INIT                                                                 \
    { sizeof(gpubuf_reader_options), 0, GPUBUF_NO_GPU, 0, 0 }

/* A reader gets the frames published after it joins, and may outlive the ring's handle. */
int gpubuf_reader_create(const gpubuf_ring *ring, const gpubuf_reader_options *options,
                         gpubuf_reader **reader);

/* The same, for a ring that gpubuf_ring_share() has put at `path`. */
int gpubuf_reader_connect(const char *path, const gpubuf_reader_options *options,
                          gpubuf_reader **reader);

/* Releases the frames still held, waits for the streams that they are tied to, and leaves. */
void gpubuf_reader_destroy(gpubuf_reader *reader);

/* Both belong to the reader. */
const gpubuf_buffer *gpubuf_reader_buffer(const gpubuf_reader *reader);
const gpubuf_format *gpubuf_reader_format(const gpubuf_reader *reader);

typedef struct gpubuf_frame {
    uint32_t struct_size;
    uint32_t flags;    /* GPUBUF_FRAME_* */
    uint64_t sequence; /* counts the ring's published frames from 0 */
    int64_t timestamp_ns;
    uint64_t bytes_used;
    /* Frames missing between this reader's previous one and this, by cause. */
    uint64_t dropped;        /* published, but passed over by GPUBUF_READ_LATEST */
    uint64_t lost_at_source; /* lost by the camera or its link */
    uint64_t lost_to_stall;  /* never captured, because readers held the slots */
    uint64_t slot_index;
    const void *host;
    gpubuf_plane planes[GPUBUF_MAX_PLANES]; /* the format's, where this frame has them */
} gpubuf_frame;

/*
 * Takes the next frame, which stays unchanged until it is released. A reader may hold several.
 * With none, gives GPUBUF_ERROR_TIMEOUT, GPUBUF_END, GPUBUF_ERROR_NO_WRITER, or the writer's error.
 */
int gpubuf_reader_next(gpubuf_reader *reader, int64_t timeout_ns, gpubuf_frame *frame);

/*
 * Returns at once. The slot goes back when each tied stream has done the work queued so far. While
 * one is being captured into a graph this gives GPUBUF_ERROR_INVALID, and the frame stays held.
 */
int gpubuf_reader_release(gpubuf_reader *reader, const gpubuf_frame *frame);

/*
 * Takes no more frames, and so holds the writer back no longer. Held frames stay valid until they
 * are released. gpubuf_reader_next() gives GPUBUF_END from now on, also where it is waiting. The
 * reader counts towards GPUBUF_MAX_READERS until destroyed. Not for signal handlers.
 */
int gpubuf_reader_stop(gpubuf_reader *reader);

/* The most streams and uploads that one frame can have, together. */
#define GPUBUF_MAX_FRAME_STREAMS 4

/*
 * Ties a frame to `stream`, and gives its address for kernels there. The stream must last until
 * the frame is released. For a per-thread default stream, release it on the same thread.
 */
int gpubuf_reader_tie(gpubuf_reader *reader, const gpubuf_frame *frame, gpubuf_stream stream,
                      int gpu, const void **device);

/*
 * For a kernel that reads a frame many times: queues one copy of it into `scratch`, as by
 * gpubuf_scratch_get(). The slot then waits for that copy, but not for later work on the stream.
 */
int gpubuf_reader_upload(gpubuf_reader *reader, const gpubuf_frame *frame, gpubuf_scratch *scratch,
                         gpubuf_stream stream, void **device);

/*
 * An fd for poll() that is readable whenever gpubuf_reader_next() would not wait, and rarely
 * otherwise. It belongs to the reader: do not read or close it.
 */
int gpubuf_reader_fd(gpubuf_reader *reader, int *fd);

/* Since the reader joined. published = delivered + dropped + pending. */
typedef struct gpubuf_reader_stats {
    uint32_t struct_size;
    uint32_t held; /* frames that are not yet released */
    uint64_t published;
    uint64_t delivered;
    uint64_t dropped;
    uint64_t pending;
    uint64_t lost_at_source; /* these two were never published; up to the last frame delivered */
    uint64_t lost_to_stall;
} gpubuf_reader_stats;

int gpubuf_reader_get_stats(const gpubuf_reader *reader, gpubuf_reader_stats *stats);

#ifdef __cplusplus
}
#endif

#endif
