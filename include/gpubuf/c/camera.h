/* SPDX-License-Identifier: MIT */
/*
 * A source of frames that writes a ring by itself: a V4L2 or GenICam camera, an RTP stream, a file
 * or a test pattern. Include <gpubuf/gpubuf.h>.
 *
 * A live source starts at once, and its ring has GPUBUF_RING_LIVE. Any other loses nothing: it
 * starts when a reader first asks for a frame, waits for its slowest reader, and pauses while it
 * has none.
 */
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
 * A size, pixel format or frame rate of 0 keeps the source's own. So does a pitch of 0, unless the
 * width or the pixel format changes. A V4L2 driver may adjust the size, the pitch, the frame rate
 * and the number of slots. The other sources refuse what they cannot give.
 */
typedef struct gpubuf_camera_options {
    uint32_t struct_size;
    uint32_t width;
    uint32_t height;
    uint32_t fourcc;
    gpubuf_fraction frame_rate; /* frames a second; a denominator of 0 means 1 */
    union {
        uint32_t slots; /* 0 means 8, or as few as 4 for large frames that are not live */
        uint32_t slot_count;
    };
    int32_t transport;        /* a gpubuf_transport */
    int64_t stall_timeout_ns; /* as in gpubuf_ring_options */
    uint32_t pitch;           /* bytes from one row of the first plane to the next */
    uint32_t flags;           /* GPUBUF_CAMERA_* */
    uint64_t frames;          /* end the stream after this many; 0 means no limit */
    uint32_t band_rows; /* a file or the pattern gives early readers this many rows at a time */
    uint32_t
        wait_for_readers; /* a source that is not live starts only when this many have joined */
    int32_t encoding; /* a gpubuf_encoding, in place of the one that the source says or guesses */
    /* "NAME=VALUE" for each control to set before capturing, and NULL. */
    const char *const *controls;
    const char *interface; /* the only network interface on which to receive RTP, or NULL */
} gpubuf_camera_options;

#define GPUBUF_CAMERA_OPTIONS_INIT                                                                 \
    { sizeof(gpubuf_camera_options), 0, 0, 0, {0, 0}, {0}, 0, 0, 0, 0, 0, 0, 0, 0, NULL, NULL }

/*
 * Opens a V4L2 device such as "/dev/video0"; "genicam:ID" or "gentl:FILE.cti#ID"; a file whose name
 * ends in ".sdp"; "pattern" or "pattern:WxH", which is live if it is given a frame rate; or a
 * YUV4MPEG2 file or pipe, or "-" for standard input. `options` and `memory` may be NULL.
 *
 * Errors: NO_DEVICE if there is no such camera or file; PERMISSION if this user may not open it;
 * BUSY if another program is using it; UNSUPPORTED if it is none of those kinds, or cannot do what
 * the options ask; INVALID for a bad option or a malformed file; those of gpubuf_ring_create().
 */
int gpubuf_camera_create(const char *source, const gpubuf_camera_options *options,
                         const gpubuf_memory_options *memory, gpubuf_camera **camera);

/* Stops capturing, and ends the stream as gpubuf_ring_end() does. */
int gpubuf_camera_end(gpubuf_camera *camera, int status, const char *message);

/* Stops capturing. Readers get an error, unless the stream has ended: see gpubuf_ring_destroy(). */
void gpubuf_camera_destroy(gpubuf_camera *camera);

/* The ring to read or share. It belongs to the camera, and has the format that the source chose. */
const gpubuf_ring *gpubuf_camera_ring(const gpubuf_camera *camera);

/* The gpubuf_transport that V4L2 uses. It is AUTO for the other sources. */
int gpubuf_camera_transport(const gpubuf_camera *camera);

/* Why AUTO did not take the transports before that one, or "". It belongs to the camera. */
const char *gpubuf_camera_transport_reason(const gpubuf_camera *camera);

/*
 * What is likely to cost frames, or has done so, and how to mend it; or "". It lasts until this
 * thread's next call of this function.
 */
const char *gpubuf_camera_warning(const gpubuf_camera *camera);

/* The metadata of a GenICam camera's frames. Either is 0 if the camera did not give it. */
typedef struct gpubuf_camera_meta {
    uint64_t frame_number;
    uint64_t clock_ns; /* the camera's own */
} gpubuf_camera_meta;

/* The metadata of an RTP stream's frames. */
typedef struct gpubuf_rtp_meta {
    uint32_t timestamp; /* the sender's, usually in 90,000ths of a second */
    uint32_t ssrc;
} gpubuf_rtp_meta;

typedef struct gpubuf_found_camera {
    const char *source; /* for gpubuf_camera_create() */
    const char *name;   /* its vendor and model */
    const char *place;  /* its protocol and address, or its GenTL interface */
    const char *error;  /* if not "", why the cameras of `source` could not be searched for */
} gpubuf_found_camera;

/*
 * Searches the networks and USB through Aravis, and each producer in GENICAM_GENTL64_PATH. That
 * takes a second or more. The strings last until `found` returns.
 */
int gpubuf_find_genicam_cameras(void (*found)(void *context, const gpubuf_found_camera *camera),
                                void *context);

typedef enum gpubuf_value_type {
    GPUBUF_VALUE_INTEGER = 0, /* also a menu's index, and a button */
    GPUBUF_VALUE_FLOAT = 1,
    GPUBUF_VALUE_BOOLEAN = 2,
    GPUBUF_VALUE_STRING = 3
} gpubuf_value_type;

typedef struct gpubuf_value {
    int32_t type;    /* a gpubuf_value_type, which says which of these is used */
    int64_t integer; /* or a boolean, as 0 or 1 */
    double real;
    char text[256]; /* ends with a NUL */
} gpubuf_value;

#define GPUBUF_CONTROL_READ_ONLY (1U << 0)
#define GPUBUF_CONTROL_INACTIVE (1U << 1) /* for now, as exposure is under automatic exposure */
#define GPUBUF_CONTROL_BUTTON (1U << 2)   /* any number presses it */

/* A setting of a source. */
typedef struct gpubuf_control {
    uint32_t struct_size;
    uint32_t id;     /* the source's own, and not 0 */
    int64_t minimum; /* of an integer or a boolean, or of a string's length */
    int64_t maximum;
    int64_t step;
    int64_t default_value;
    uint32_t flags;      /* GPUBUF_CONTROL_* */
    int32_t type;        /* a gpubuf_value_type */
    char name[64];       /* as v4l2-ctl writes it, such as "exposure_time_absolute" */
    double real_minimum; /* of a float */
    double real_maximum;
} gpubuf_control;

/*
 * Replaces `control` with the one after control->id. Set the id to 0 to start. After the last one,
 * the call succeeds and sets the id to 0.
 */
int gpubuf_camera_next_control(const gpubuf_camera *camera, gpubuf_control *control);

/*
 * These work while the camera captures. A value is got in the control's own type. To set one, any
 * kind of number will do if the control's type holds it exactly. The source may round it to the
 * control's step.
 *
 * Errors: UNSUPPORTED if there is no control of that name; INVALID for a value of the wrong type or
 * outside its range; PERMISSION if it cannot be read, or cannot be set now; BUSY if it cannot be
 * set while capturing; NO_DEVICE if the camera was unplugged.
 */
int gpubuf_camera_get_value(const gpubuf_camera *camera, const char *name, gpubuf_value *value);
int gpubuf_camera_set_value(gpubuf_camera *camera, const char *name, const gpubuf_value *value);

/* The same for a whole number. */
int gpubuf_camera_get_control(const gpubuf_camera *camera, const char *name, int64_t *value);
int gpubuf_camera_set_control(gpubuf_camera *camera, const char *name, int64_t value);

#ifdef __cplusplus
}
#endif

#endif
