/* SPDX-License-Identifier: MIT */
/* Matching the frames of several rings by timestamp. Include <gpubuf/gpubuf.h>. */
#ifndef GPUBUF_C_ALIGN_H
#define GPUBUF_C_ALIGN_H

#include <gpubuf/c/reader.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gpubuf_aligner gpubuf_aligner;

/*
 * The readers must outlive the aligner, and nothing else should take frames from them. Their
 * timestamps must be on one clock. One that does not rise is an INVALID error, after which the
 * aligner can go on. Keep `tolerance_ns` below half a frame's period.
 *
 * Errors: INVALID if there is no reader, one is given twice, or the tolerance is negative.
 */
int gpubuf_aligner_create(gpubuf_reader *const *readers, size_t count, int64_t tolerance_ns,
                          gpubuf_aligner **aligner);

/* Releases the frames that wait for a match. */
void gpubuf_aligner_destroy(gpubuf_aligner *aligner);

/*
 * Takes one frame from each reader, whose timestamps are all within the tolerance of each other.
 * `frames` points to one frame for each reader, in their order. Release each with its own reader.
 *
 * While this waits for one reader, it goes on reading the others. It keeps their newest frames, in
 * up to half of each ring's slots, and releases the rest as unmatched.
 *
 * Errors: TIMEOUT if no match was found in time; GPUBUF_END or an error from gpubuf_reader_next(),
 * once that reader's earlier frames are used up, or at once if it was stopped. The frames that
 * waited are then released.
 */
int gpubuf_aligner_next(gpubuf_aligner *aligner, int64_t timeout_ns, gpubuf_frame *const *frames);

/*
 * Counts the frames of the reader at `index` that were released with no match.
 *
 * Errors: INVALID if `index` is out of range.
 */
int gpubuf_aligner_get_unmatched(const gpubuf_aligner *aligner, size_t index, uint64_t *count);

#ifdef __cplusplus
}
#endif

#endif
