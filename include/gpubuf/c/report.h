/* SPDX-License-Identifier: MIT */
/* Who reads a ring, and who is keeping its writer waiting. Include <gpubuf/gpubuf.h>. */
#ifndef GPUBUF_C_REPORT_H
#define GPUBUF_C_REPORT_H

#include <gpubuf/c/reader.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The writer has no free slot, and this reader is the cause. */
#define GPUBUF_READER_INFO_STALLING (1U << 0)

/* It has lost frames to the stall timeout, and has not asked for a frame since. */
#define GPUBUF_READER_INFO_SKIPPED (1U << 1)

/* Escape `name` and `group` before printing them: they can hold any bytes. */
typedef struct gpubuf_reader_info {
    uint32_t flags;   /* GPUBUF_READER_INFO_* */
    int32_t pid;      /* in the writer's PID namespace; 0 if it has none there */
    int32_t mode;     /* a gpubuf_read_mode */
    uint32_t held;    /* frames that it has taken, and whose slots it has not given back */
    uint32_t pending; /* frames that it has not taken yet */
    uint32_t padding;
    uint64_t skipped; /* frames that the writer has taken back from it */
    uint64_t delivered;
    uint64_t dropped; /* for a member, its whole group's, which `pending` includes too */
    char name[GPUBUF_MAX_NAME_SIZE];
    char group[GPUBUF_MAX_NAME_SIZE]; /* or "" */
} gpubuf_reader_info;

#define GPUBUF_REPORT_CAMERA (1U << 0) /* a gpubuf_camera writes the ring */
#define GPUBUF_REPORT_ENDED (1U << 1)
#define GPUBUF_REPORT_LIVE (1U << 3) /* see GPUBUF_RING_LIVE */

/* The writer gave no answer in a second, and may be stopped. Only `id`, `pid` and `path` are known.
 */
#define GPUBUF_REPORT_NO_ANSWER (1U << 2)

/* A ring at one moment. Escape `path` before printing it. */
typedef struct gpubuf_ring_report {
    uint32_t struct_size;
    uint32_t flags;           /* GPUBUF_REPORT_* */
    uint64_t id;              /* tells apart the rings that are shared now; 0 if it is not known */
    int64_t time_ns;          /* on the writer's CLOCK_MONOTONIC */
    int64_t stall_timeout_ns; /* 0 if there is none */
    int64_t stalled_ns;       /* how long the writer has had no free slot; 0 if it is not waiting */
    uint64_t published;
    uint64_t damaged;          /* of those */
    uint64_t damaged_in_a_row; /* up to the newest frame */
    uint64_t lost_at_source;
    uint64_t lost_to_stall; /* while a camera is stalled, with an estimate from its frame rate */
    int32_t pid;            /* of the writer; 0 if it has none in this PID namespace */
    uint32_t slot_count;
    uint32_t slots_in_use;   /* as in gpubuf_ring_stats */
    uint32_t slots_acquired; /* by the writer itself */
    uint32_t padding;
    uint32_t reader_count; /* with stopped readers only if they still hold frames */
    gpubuf_reader_info readers[GPUBUF_MAX_READERS];
    char path[4096]; /* of its socket; empty if it is not shared */
} gpubuf_ring_report;

/* Describes a ring of this process. */
int gpubuf_ring_get_report(const gpubuf_ring *ring, gpubuf_ring_report *report);

/*
 * Asks the writer of the ring that is shared at `path`. This does not count as a reader.
 *
 * Errors: NO_WRITER, PERMISSION, LIMIT, PROTOCOL and INVALID, as for gpubuf_reader_connect().
 */
int gpubuf_ring_query(const char *path, gpubuf_ring_report *report);

/*
 * Replaces `report` with that of the shared ring whose id follows report->id. Set the id to 0 to
 * start. After the last ring, the call succeeds and sets the id to 0. It finds the rings in this
 * network namespace whose writers admit this user and have this library's protocol version. It
 * needs /proc.
 */
int gpubuf_ring_query_next(gpubuf_ring_report *report);

#ifdef __cplusplus
}
#endif

#endif
