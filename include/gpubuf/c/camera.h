/* SPDX-License-Identifier: MIT */
/* A V4L2 camera that captures straight into a ring. Include <gpubuf/gpubuf.h>. */
#ifndef GPUBUF_C_CAMERA_H
#define GPUBUF_C_CAMERA_H

#include <gpubuf/c/ring.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gpubuf_camera gpubuf_camera;

/* How the ring's slots are passed to the V4L2 driver. Neither transport copies frames. */
typedef enum gpubuf_transport {
    GPUBUF_TRANSPORT_AUTO = 0,   /* DMABUF where possible, else USERPTR */
    GPUBUF_TRANSPORT_DMABUF = 1, /* needs the module */
    GPUBUF_TRANSPORT_USERPTR = 2
} gpubuf_transport;

/*
 * A size, pixel format or frame rate of 0 keeps the camera's current setting. The driver may adjust
 * the size, the frame rate and the number of slots.
 */
typedef struct gpubuf_camera_options {
    uint32_t struct_size;
    uint32_t width;
    uint32_t height;
    uint32_t fourcc;
    gpubuf_fraction frame_rate; /* frames a second; a denominator of 0 means 1 */
    uint32_t slot_count;        /* 0 means 8 */
    int32_t transport;          /* a gpubuf_transport */
    int64_t
        stall_timeout_ns; /* as in gpubuf_ring_options, from when the driver runs out of slots */
} gpubuf_camera_options;

#define GPUBUF_CAMERA_OPTIONS_INIT                                                                 \
    { sizeof(gpubuf_camera_options), 0, 0, 0, {0, 0}, 0, 0, 0 }

/*
 * Opens a device such as /dev/video0, and starts capturing. `options` and `memory` may be NULL.
 *
 * Errors: NO_DEVICE if there is no such camera; PERMISSION if this user may not open it; BUSY if
 * another program is using it; UNSUPPORTED if it is not a V4L2 capture device, or lacks the pixel
 * format or a usable transport; INVALID for an unknown transport; those of gpubuf_ring_create().
 */
int gpubuf_camera_create(const char *path, const gpubuf_camera_options *options,
                         const gpubuf_memory_options *memory, gpubuf_camera **camera);

/* Stops capturing, and ends the stream. */
void gpubuf_camera_destroy(gpubuf_camera *camera);

/* The ring to read or share. It belongs to the camera, and has the format that the driver chose. */
const gpubuf_ring *gpubuf_camera_ring(const gpubuf_camera *camera);

/* The gpubuf_transport in use, never AUTO. */
int gpubuf_camera_transport(const gpubuf_camera *camera);

#ifdef __cplusplus
}
#endif

#endif
