/* SPDX-License-Identifier: MIT */
/* A V4L2 camera that captures straight into a ring. Include <gpubuf/gpubuf.h>. */
#ifndef GPUBUF_C_CAMERA_H
#define GPUBUF_C_CAMERA_H

#include <gpubuf/c/ring.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gpubuf_camera gpubuf_camera;

/* How the driver is given the slots. Neither way copies. */
typedef enum gpubuf_transport {
    GPUBUF_TRANSPORT_AUTO = 0,   /* DMABUF where possible, else USERPTR */
    GPUBUF_TRANSPORT_DMABUF = 1, /* needs the module */
    GPUBUF_TRANSPORT_USERPTR = 2
} gpubuf_transport;

/* 0 keeps what the camera is set to. The driver may adjust all but `fourcc` and `transport`. */
typedef struct gpubuf_camera_options {
    uint32_t struct_size;
    uint32_t width;
    uint32_t height;
    uint32_t fourcc;
    gpubuf_fraction frame_rate; /* frames a second; a denominator of 0 is 1 */
    uint32_t slot_count;        /* 0 is 8 */
    int32_t transport;          /* a gpubuf_transport */
} gpubuf_camera_options;

#define GPUBUF_CAMERA_OPTIONS_INIT                                                                 \
    { sizeof(gpubuf_camera_options), 0, 0, 0, {0, 0}, 0, 0 }

/* Opens a node such as /dev/video0, and starts capturing. Either options may be NULL. */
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
