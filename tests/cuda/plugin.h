/* SPDX-License-Identifier: MIT */
/* A filter as a host application would load it: plain C, with one handle kept between calls. */
#ifndef GPUBUF_TEST_PLUGIN_H
#define GPUBUF_TEST_PLUGIN_H

#include <gpubuf/gpubuf.h>

enum { plugin_frame_size = 4096 };

/* Runs to[i] = from[i] + 1 on the GPU, waits, and returns 0 if that worked. */
typedef int plugin_kernel(void *to, const void *from, size_t size, gpubuf_stream stream);

struct plugin_api {
    /* Adds 2 to each byte of the frame. `*handle` starts as NULL. */
    int (*process)(void **handle, uint8_t *frame, gpubuf_stream stream, plugin_kernel *increment);
    void (*close)(void *handle);
};

#endif
