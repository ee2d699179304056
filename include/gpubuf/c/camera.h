/* SPDX-License-Identifier: MIT */
/* A V4L2 camera that captures straight into a ring. Include <gpubuf/gpubuf.h>. */
#ifndef GPUBUF_C_CAMERA_H
#define GPUBUF_C_CAMERA_H

#include <gpubuf/c/ring.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gpubuf_camera gpubuf_camera;

/* How frames get from the V4L2 driver into the ring's slots. */
typedef enum gpubuf_transport {
    GPUBUF_TRANSPORT_AUTO = 0,   /* the first of these that works */
    GPUBUF_TRANSPORT_DMABUF = 1, /* needs the module */
    GPUBUF_TRANSPORT_USERPTR = 2,
    GPUBUF_TRANSPORT_MMAP = 3 /* copies each frame once, from the driver's own buffers */
} gpubuf_transport;

/* When the camera is destroyed, set the format and the frame rate back to what they were. */
#define GPUBUF_CAMERA_RESTORE (1U << 0)

/*
 * A size, pixel format or frame rate of 0 keeps the camera's current setting. So does a pitch of 0,
 * unless the width or the pixel format changes. The driver may adjust the size, the pitch, the
 * frame rate and the number of slots.
 */
typedef struct gpubuf_camera_options {
    uint32_t struct_size;
    uint32_t width;
    uint32_t height;
    uint32_t fourcc;
    gpubuf_fraction frame_rate; /* frames a second; a denominator of 0 means 1 */
    uint32_t slot_count;        /* 0 means 8 */
    int32_t transport;          /* a gpubuf_transport */
    int64_t stall_timeout_ns;   /* as in gpubuf_ring_options */
    uint32_t pitch;             /* bytes from one row of the first plane to the next */
    uint32_t flags;             /* GPUBUF_CAMERA_* */
} gpubuf_camera_options;

#define GPUBUF_CAMERA_OPTIONS_INIT                                                                 \
    { sizeof(gpubuf_camera_options), 0, 0, 0, {0, 0}, 0, 0, 0, 0, 0 }

/*
 * Opens a device such as /dev/video0, and starts capturing. `options` and `memory` may be NULL.
 *
 * Errors: NO_DEVICE if there is no such camera; PERMISSION if this user may not open it; BUSY if
 * another program is using it; UNSUPPORTED if it is not a V4L2 capture device, or lacks the pixel
 * format or a usable transport; INVALID for an unknown transport or flag; those of
 * gpubuf_ring_create().
 */
int gpubuf_camera_create(const char *path, const gpubuf_camera_options *options,
                         const gpubuf_memory_options *memory, gpubuf_camera **camera);

/* Stops capturing, and ends the stream. */
void gpubuf_camera_destroy(gpubuf_camera *camera);

/* The ring to read or share. It belongs to the camera, and has the format that the driver chose. */
const gpubuf_ring *gpubuf_camera_ring(const gpubuf_camera *camera);

/* The gpubuf_transport in use, never AUTO. */
int gpubuf_camera_transport(const gpubuf_camera *camera);

/* Why AUTO did not take the transports before that one, or "". It belongs to the camera. */
const char *gpubuf_camera_transport_reason(const gpubuf_camera *camera);

#define GPUBUF_CONTROL_READ_ONLY (1U << 0)
#define GPUBUF_CONTROL_INACTIVE (1U << 1) /* for now, as exposure is under automatic exposure */

/* A setting whose value is a number: an integer, a boolean, a menu's index, or a button. */
typedef struct gpubuf_control {
    uint32_t struct_size;
    uint32_t id; /* V4L2's */
    int64_t minimum;
    int64_t maximum;
    int64_t step;
    int64_t default_value;
    uint32_t flags; /* GPUBUF_CONTROL_* */
    char name[32];  /* as v4l2-ctl writes it, such as "exposure_time_absolute" */
} gpubuf_control;

/*
 * Replaces `control` with the one after control->id. Set the id to 0 to start. After the last one,
 * the call succeeds and sets the id to 0.
 */
int gpubuf_camera_next_control(const gpubuf_camera *camera, gpubuf_control *control);

/*
 * Both work while the camera captures. The driver may round a value to the control's step.
 *
 * Errors: UNSUPPORTED if there is no control of that name; INVALID for a value outside its range;
 * PERMISSION if it cannot be read, or cannot be set now; BUSY if it cannot be set while capturing;
 * NO_DEVICE if the camera was unplugged.
 */
int gpubuf_camera_get_control(const gpubuf_camera *camera, const char *name, int64_t *value);
int gpubuf_camera_set_control(gpubuf_camera *camera, const char *name, int64_t value);

#ifdef __cplusplus
}
#endif

#endif
