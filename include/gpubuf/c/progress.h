/* SPDX-License-Identifier: MIT */
/* Writing and reading a frame while it is still arriving. Include <gpubuf/gpubuf.h>. */
#ifndef GPUBUF_C_PROGRESS_H
#define GPUBUF_C_PROGRESS_H

#include <gpubuf/c/reader.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- The writer ---- */

/*
 * Gives an acquired slot to the early readers now. The others get it when it is published. Its
 * timestamp, which may be GPUBUF_TIMESTAMP_NOW, stays unless it is published with another than 0.
 *
 * If the slot is released unpublished, or the ring ends first, the frame is abandoned. It then
 * takes no sequence number, and counts as lost at the source.
 *
 * Errors: INVALID if the slot is not acquired, has begun or been published already, or is tied to a
 * stream; GPUBUF_END once the ring has ended; those of gpubuf_ring_get_progress_offset().
 */
int gpubuf_ring_begin(gpubuf_ring *ring, size_t index, int64_t timestamp_ns);

/*
 * Tells the early readers that the slot's first `bytes` bytes are final. It makes no system call.
 *
 * Errors: INVALID if the frame has not begun or is published already, or `bytes` is less than
 * before or more than the frame size; GPUBUF_END once the ring has ended.
 */
int gpubuf_ring_advance(gpubuf_ring *ring, size_t index, uint64_t bytes);

/*
 * Abandons a frame that has begun, but keeps its slot acquired, as while a card may still write it.
 * The slot can then only be released. For a frame that is not arriving, this does nothing.
 *
 * Errors: INVALID if the slot is not acquired.
 */
int gpubuf_ring_abandon(gpubuf_ring *ring, size_t index);

/*
 * Gets the offset, in the ring's buffer, of a slot's progress word. The word is a little-endian
 * 32-bit count of the bytes that are final, on a cache line of its own. gpubuf_ring_acquire()
 * zeroes it. A card can write it by DMA after each band, in place of calls to
 * gpubuf_ring_advance().
 *
 * Errors: INVALID if `index` is out of range; UNSUPPORTED if the ring has no progress words: it is
 * in device memory, its frames have 2 GiB or more, or they fill their slots and no more memory
 * could be added for the words.
 */
int gpubuf_ring_get_progress_offset(const gpubuf_ring *ring, size_t index, size_t *offset);

/* ---- A reader. These also work on a frame that arrived whole. ---- */

/*
 * Gets the number of bytes at the start of a frame that are final.
 *
 * Errors: INVALID if this reader does not hold the frame.
 */
int gpubuf_reader_arrived(gpubuf_reader *reader, const gpubuf_frame *frame, uint64_t *bytes);

/*
 * Waits until the first `bytes` bytes are final. It spins for the reader's spin_ns, and after that
 * looks at intervals that grow from 20 microseconds to a millisecond.
 *
 * Errors: TIMEOUT; INCOMPLETE if those bytes will never come, because the frame was abandoned or
 * published short, its writer died, or this reader was stopped; INVALID if this reader does not
 * hold the frame, or `bytes` is more than the frame size.
 */
int gpubuf_reader_wait_bytes(gpubuf_reader *reader, const gpubuf_frame *frame, uint64_t bytes,
                             int64_t timeout_ns);

/*
 * Waits until the frame is published, and updates `*frame`. Until then an early frame has no
 * metadata, its one flag is GPUBUF_FRAME_ARRIVING, its bytes_used is the frame size, and its
 * sequence is a prediction.
 *
 * Errors: TIMEOUT; INCOMPLETE if it never will be published, or is damaged and the reader does not
 * keep such frames, and `*frame` then has GPUBUF_FRAME_DAMAGED; INVALID if this reader does not
 * hold the frame; PROTOCOL if the ring's shared state is corrupt.
 */
int gpubuf_reader_wait_published(gpubuf_reader *reader, gpubuf_frame *frame, int64_t timeout_ns);

/*
 * Makes later work on `stream` wait until the first `bytes` bytes are final. The thread does not
 * wait. This ties the frame to the stream, as gpubuf_reader_tie() does. Other processes can use the
 * GPU meanwhile, unless the reader has a spin_ns: then a kernel waits, which is faster.
 *
 * If those bytes will never come, the wait is cancelled and the later work still runs. A slot that
 * is tied to this stream and then published, to any ring, arrives as damaged. The same holds if
 * this frame is published as damaged during the wait. docs/rows.md says which slots that covers.
 *
 * Errors: INVALID if `bytes` is more than the frame size; those of gpubuf_reader_tie().
 */
int gpubuf_reader_wait_on(gpubuf_reader *reader, const gpubuf_frame *frame, gpubuf_stream stream,
                          int gpu, uint64_t bytes);

/* A kernel's argument, for gpubuf::Progress in <gpubuf/device.cuh>. */
typedef struct gpubuf_progress {
    const void *data;       /* the frame's device pointer */
    const uint32_t *word;   /* the progress word */
    const uint32_t *cancel; /* 0, or GPUBUF_PROGRESS_CANCELLED plus the last count of final bytes */
    uint64_t *relay;        /* two words of device memory, for blocks to share a poll; or NULL */
    uint64_t relay_tag;     /* the high half of the first of them, when it is about this frame */
    uint64_t arrived;       /* bytes that are known to be final */
    uint64_t limit;         /* no more than this will come; `arrived` if the words are NULL */
    uint64_t trap_after_ns; /* a wait that takes longer traps; 0 for no limit */
} gpubuf_progress;

#define GPUBUF_PROGRESS_CANCELLED (1U << 31)

/*
 * Gets what a kernel on `stream` needs to follow the frame by itself. This ties the frame to the
 * stream. If the picture is never completed, a slot that is tied to this stream and then published
 * arrives as damaged.
 *
 * Errors: those of gpubuf_reader_tie().
 */
int gpubuf_reader_progress(gpubuf_reader *reader, const gpubuf_frame *frame, gpubuf_stream stream,
                           int gpu, gpubuf_progress *progress);

#ifdef __cplusplus
}
#endif

#endif
