/* SPDX-License-Identifier: MIT */
#include "plugin.h"

#include <stdlib.h>
#include <string.h>

struct state {
    gpubuf_pool *pool;
    gpubuf_scratch *scratch;
};

static void close_state(void *handle) {
    struct state *state = handle;
    gpubuf_pool_destroy(state->pool);
    gpubuf_scratch_destroy(state->scratch);
    free(state);
}

static int open_state(void **handle) {
    struct state *state = calloc(1, sizeof *state);
    if (state == NULL) {
        return GPUBUF_ERROR_NO_MEMORY;
    }
    *handle = state;

    gpubuf_memory_options options = GPUBUF_MEMORY_OPTIONS_INIT;
    options.gpu = 0;
    const int status = gpubuf_pool_create(plugin_frame_size, 2, &options, &state->pool);
    return status != GPUBUF_OK ? status : gpubuf_scratch_create(0, &state->scratch);
}

static int process(void **handle, uint8_t *frame, gpubuf_stream stream, plugin_kernel *increment) {
    int status = *handle == NULL ? open_state(handle) : GPUBUF_OK;
    const struct state *state = *handle;
    void *temporary = NULL;
    gpubuf_slot slot;
    if (status == GPUBUF_OK) {
        status = gpubuf_scratch_get(state->scratch, plugin_frame_size, stream, &temporary);
    }
    if (status == GPUBUF_OK) {
        status = gpubuf_pool_acquire(state->pool, GPUBUF_FOREVER, &slot);
    }
    if (status != GPUBUF_OK) {
        return status;
    }

    memcpy(slot.host, frame, slot.size);
    const int failed = increment(temporary, slot.device, slot.size, stream) != 0 ||
                       increment(slot.device, temporary, slot.size, stream) != 0;
    memcpy(frame, slot.host, slot.size);
    status = gpubuf_pool_release_after(state->pool, slot.index, stream, GPUBUF_NO_GPU);
    return failed ? GPUBUF_ERROR_GPU : status;
}

const struct plugin_api plugin = {process, close_state};
