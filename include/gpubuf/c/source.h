/* SPDX-License-Identifier: MIT */
/*
 * The contract for what feeds a camera's ring. The library's own sources use only this and the rest
 * of the public API, and so can yours. Include <gpubuf/gpubuf.h>.
 */
#ifndef GPUBUF_C_SOURCE_H
#define GPUBUF_C_SOURCE_H

#include <gpubuf/c/camera.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Each function gets `context`. To fail, it returns the status of gpubuf_fail() or of the library
 * call that failed. Only `ring` and `produce` are required.
 */
typedef struct gpubuf_source {
    uint32_t struct_size;
    int32_t transport; /* these two are for gpubuf_camera_transport() and its reason */
    const char *transport_reason;
    const char *name; /* for the error that readers get if `produce` fails */
    void *context;

    /* The source makes it, with GPUBUF_RING_LIVE if it cannot wait, and destroys it in `destroy`.
     */
    gpubuf_ring *ring;

    /*
     * The camera's thread calls this again and again. It publishes at most one frame, and returns
     * GPUBUF_OK to go on. GPUBUF_END ends the stream normally, and an error ends it with that
     * error.
     *
     * It may wait in gpubuf_ring_acquire(), which holds back a source that no reader wants yet, and
     * returns GPUBUF_END when the camera stops. Any other wait must end when `stop_fd` is readable.
     */
    int (*produce)(void *context, int stop_fd);

    /* Called once, after the last `produce`. It is not called in a child of fork(). */
    void (*destroy)(void *context);

    /*
     * Any thread may call these, also during `produce`. The first is as
     * gpubuf_camera_next_control(). The library finds a control by its name, and checks the type
     * and the range of a new value.
     */
    int (*next_control)(void *context, gpubuf_control *control);
    int (*get_control)(void *context, const gpubuf_control *control, gpubuf_value *value);
    int (*set_control)(void *context, const gpubuf_control *control, const gpubuf_value *value);

    /*
     * Optional, for a source whose controls are slow to list. It fills in the control of that name,
     * or leaves its id 0.
     */
    int (*find_control)(void *context, const char *name, gpubuf_control *control);

    /* Writes the text for gpubuf_camera_warning(), with its NUL. Any thread may call it. */
    int (*warning)(void *context, char *text, size_t size);
} gpubuf_source;

/*
 * Runs a source as a camera. If this succeeds, the camera owns the source. Of the options it uses
 * `frames` and `wait_for_readers`; the rest are the source's concern. `options` may be NULL.
 *
 * Errors: INVALID if the source lacks a ring or `produce`, or has only some of the control
 * functions, or if `wait_for_readers` is above GPUBUF_MAX_READERS.
 */
int gpubuf_camera_create_from(const gpubuf_source *source, const gpubuf_camera_options *options,
                              gpubuf_camera **camera);

/* Makes `message` this thread's gpubuf_last_error(), and returns `status`. */
int gpubuf_fail(int status, const char *message);

#ifdef __cplusplus
}
#endif

#endif
