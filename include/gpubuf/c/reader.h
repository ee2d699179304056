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
    GPUBUF_READ_EVERY = 0, /* every frame, in order; a writer that is not live waits for it */
    GPUBUF_READ_LATEST = 1 /* the newest frame, dropping those before it */
} gpubuf_read_mode;

/*
 * The reader gets each frame when the writer begins it, in that order, and must wait for the bytes
 * that it uses: see <gpubuf/c/progress.h>. A frame that is published without a begin arrives whole.
 */
#define GPUBUF_READER_EARLY (1U << 0)

/*
 * If the writer dies, or ends its stream with an error, the reader joins the next ring that is
 * shared at the same path. Frames that it holds stay valid. The new ring may have another format.
 */
#define GPUBUF_READER_RECONNECT (1U << 1)

/* The same, and after a normal end too. */
#define GPUBUF_READER_RECONNECT_AFTER_END (1U << 2)

/* The reader gets frames that have GPUBUF_FRAME_DAMAGED too. Otherwise it skips them. */
#define GPUBUF_READER_KEEP_DAMAGED (1U << 3)

#define GPUBUF_MAX_NAME_SIZE 64 /* with the NUL */

typedef struct gpubuf_reader_options {
    uint32_t struct_size;
    int32_t mode;    /* a gpubuf_read_mode */
    int32_t gpu;     /* register with this GPU before joining; GPUBUF_NO_GPU: at first use */
    uint32_t flags;  /* GPUBUF_READER_* */
    int64_t spin_ns; /* busy-wait this long for each frame before sleeping; may be GPUBUF_FOREVER */
    const char *name; /* shown in the ring's report; may be NULL */
    int64_t wait_ns;  /* for a writer to start, in gpubuf_reader_connect(); may be GPUBUF_FOREVER */

    /*
     * Each frame goes to only one of the readers that name the same group; may be NULL. They must
     * have the same mode, and all or none be early. A member's sequence numbers can fall.
     */
    const char *group;
} gpubuf_reader_options;

#define GPUBUF_READER_OPTIONS_INIT                                                                 \
    { sizeof(gpubuf_reader_options), 0, GPUBUF_NO_GPU, 0, 0, NULL, 0, NULL }

/*
 * Joins a ring in this process. The reader gets the frames published after it joins, and may
 * outlive the ring's handle. `options` may be NULL.
 *
 * Errors: LIMIT if the ring already has GPUBUF_MAX_READERS readers; INVALID for an unknown mode or
 * flag, a flag to reconnect, a name that is too long, options unlike its group's, or if the ring is
 * in another GPU's memory than the options name; CUDA errors if they name a GPU.
 */
int gpubuf_reader_create(const gpubuf_ring *ring, const gpubuf_reader_options *options,
                         gpubuf_reader **reader);

/*
 * Joins a ring that gpubuf_ring_share() has shared at `path`.
 *
 * Errors: NO_WRITER if no writer is running there; PERMISSION if this user may not connect;
 * LIMIT if the writer is out of fds; PROTOCOL if the socket is not a ring's, or its writer has
 * another protocol version; TIMEOUT if the writer does not reply in 10 s, or none starts within
 * wait_ns; INVALID if the path is not 1 to 107 bytes long; NO_GPU if the ring is in the memory of a
 * GPU that this process does not see; those of gpubuf_reader_create().
 */
int gpubuf_reader_connect(const char *path, const gpubuf_reader_options *options,
                          gpubuf_reader **reader);

/* Releases the frames still held, waits for their tied streams, and leaves the ring. */
void gpubuf_reader_destroy(gpubuf_reader *reader);

/*
 * Both belong to the reader. For a reader that reconnects, they are those of the ring that
 * gpubuf_reader_next() is reading. Each format then lasts as long as the reader. The buffer lasts
 * only until the next call of gpubuf_reader_next(), and is NULL between two rings.
 */
const gpubuf_buffer *gpubuf_reader_buffer(const gpubuf_reader *reader);
const gpubuf_format *gpubuf_reader_format(const gpubuf_reader *reader);

typedef struct gpubuf_frame {
    uint32_t struct_size;
    uint32_t flags;    /* GPUBUF_FRAME_* */
    uint64_t sequence; /* counts the ring's published frames from 0 */
    int64_t timestamp_ns;
    uint64_t bytes_used;
    /* Frames missing between this reader's previous one and this, by cause. */
    uint64_t dropped;        /* published, but damaged, or this reader was behind */
    uint64_t lost_at_source; /* lost by the camera or its link */
    uint64_t lost_to_stall;  /* never captured, because readers held the slots */
    uint64_t slot_index;
    const void *host;                       /* NULL in device memory */
    gpubuf_plane planes[GPUBUF_MAX_PLANES]; /* the format's planes, with this frame's offsets */
    const void *meta;   /* what the writer published with the frame; valid until it is released */
    uint64_t meta_size; /* 0 if there is none */
    const gpubuf_format *format; /* of this frame's ring; valid until the reader is destroyed */
    const gpubuf_buffer *buffer; /* likewise; valid until the frame is released */
    uint64_t epoch; /* 0 for the reader's first ring, and higher each time that it reconnects */
} gpubuf_frame;

/*
 * Takes the next frame, which stays unchanged until it is released. A reader may hold several. In a
 * live ring this also waits while more than a few released frames wait for their streams.
 *
 * Errors: TIMEOUT if no frame, or only damaged ones, arrived in time; PROTOCOL if the ring's shared
 * state is corrupt. After the last frame: GPUBUF_END if the stream ended normally or this reader
 * was stopped; NO_WRITER if the writer died; GPU if a stream that was writing a frame faulted; or
 * the status given to gpubuf_ring_end(). A camera ends its ring with NO_DEVICE if it is unplugged,
 * and SYSTEM if its driver fails. A reader that reconnects goes on in those cases. If it cannot
 * join the new ring, it returns the error of gpubuf_reader_connect(), and tries again a second
 * later.
 */
int gpubuf_reader_next(gpubuf_reader *reader, int64_t timeout_ns, gpubuf_frame *frame);

/*
 * Releases a frame without blocking. Its slot can be reused once each tied stream has finished the
 * work queued so far.
 *
 * Errors: INVALID if this reader does not hold the frame, or if a tied stream is being captured
 * into a graph, in which case the frame stays held; CUDA errors. After an error other than INVALID,
 * the frame has been released.
 */
int gpubuf_reader_release(gpubuf_reader *reader, const gpubuf_frame *frame);

/*
 * The same, for a caller that cannot try again, such as a destructor. If a tied stream is being
 * captured, this blocks until the work already queued in that stream's context has ended, and then
 * releases the frame. The capture stays valid. Otherwise it does not block.
 *
 * Errors: INVALID if this reader does not hold the frame; CUDA errors.
 */
int gpubuf_reader_release_blocking(gpubuf_reader *reader, const gpubuf_frame *frame);

/*
 * Stops taking frames, so that the writer no longer waits for this reader to read them. Held frames
 * stay valid until they are released. From now on gpubuf_reader_next() returns GPUBUF_END,
 * including calls that are already waiting. Waits for the bytes of frames that are still arriving
 * are cancelled. The reader counts towards GPUBUF_MAX_READERS until it is destroyed. Do not call
 * this from a signal handler.
 */
int gpubuf_reader_stop(gpubuf_reader *reader);

/*
 * Gets a frame's device pointer, and ties the frame to `stream`: after the frame is released, its
 * slot is not reused until the stream has finished the work queued by then. The stream must exist
 * until the release. With a per-thread default stream, release the frame on the same thread. See
 * gpubuf_stream for `gpu`.
 *
 * Errors: INVALID if this reader does not hold the frame, or the stream is being captured into a
 * graph; LIMIT beyond GPUBUF_MAX_FRAME_STREAMS; CUDA errors.
 */
int gpubuf_reader_tie(gpubuf_reader *reader, const gpubuf_frame *frame, gpubuf_stream stream,
                      int gpu, const void **device);

/*
 * Queues a copy of the frame into device memory, for kernels that read it many times. The memory
 * comes from `scratch`, as with gpubuf_scratch_get(). The slot is not reused until the copy has
 * finished, but it does not wait for later work on the stream. If the frame is still arriving, the
 * copy follows it, and ends just after its last byte.
 *
 * Errors: those of gpubuf_reader_tie() and gpubuf_scratch_get().
 */
int gpubuf_reader_upload(gpubuf_reader *reader, const gpubuf_frame *frame, gpubuf_scratch *scratch,
                         gpubuf_stream stream, void **device);

/*
 * Copies the first `size` bytes of the frame's slot to `host`, and waits for the copy. This is how
 * the CPU reads a frame that is in device memory.
 *
 * Errors: INVALID if this reader does not hold the frame, or `size` exceeds the format's
 * frame_size; CUDA errors, for device memory.
 */
int gpubuf_reader_download(gpubuf_reader *reader, const gpubuf_frame *frame, void *host,
                           size_t size);

/*
 * Gets an fd for poll() that is readable whenever gpubuf_reader_next() would not block. Spurious
 * wake-ups are possible but rare. The fd belongs to the reader: do not read or close it. It stays
 * the same when the reader reconnects.
 *
 * Errors: SYSTEM if the fd cannot be created.
 */
int gpubuf_reader_fd(gpubuf_reader *reader, int *fd);

/*
 * Counts since the reader first joined. published = delivered + dropped + pending. For an early
 * reader those four count a frame from its begin, even if it is then abandoned. Frames that a new
 * writer published before the reader reconnected are not counted. A member of a group counts its
 * own frames, the drops that it reports for the group, and as `pending` those that have no member
 * yet.
 */
typedef struct gpubuf_reader_stats {
    uint32_t struct_size;
    uint32_t held; /* frames that are not yet released */
    uint64_t published;
    uint64_t delivered;
    uint64_t dropped;
    uint64_t pending;
    uint64_t lost_at_source; /* frames never published, counted up to the last one delivered */
    uint64_t lost_to_stall;  /* likewise; see gpubuf_frame for the two causes */
    uint64_t slot_count;     /* of the ring that it is reading; 0 between two rings */
    uint64_t damaged;        /* those of `dropped` that it skipped as damaged */
} gpubuf_reader_stats;

int gpubuf_reader_get_stats(const gpubuf_reader *reader, gpubuf_reader_stats *stats);

#ifdef __cplusplus
}
#endif

#endif
