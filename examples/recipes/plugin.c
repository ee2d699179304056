/* SPDX-License-Identifier: MIT */
/*
 * A plug-in is called for each frame, and must not allocate or register each time. So it keeps its
 * pool and its scratch memory behind the one handle that its host carries. main() plays the host.
 */
#include <gpubuf/gpubuf.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { frame_size = 640 * 480 };

struct plugin {
    gpubuf_pool *pool;
    gpubuf_scratch *scratch;
};

static void plugin_close(struct plugin *plugin) {
    if (plugin != NULL) {
        gpubuf_pool_destroy(plugin->pool);
        gpubuf_scratch_destroy(plugin->scratch);
        free(plugin);
    }
}

static struct plugin *plugin_open(int gpu) {
    gpubuf_memory_options options = GPUBUF_MEMORY_OPTIONS_INIT;
    options.gpu = gpu;
    struct plugin *plugin = calloc(1, sizeof *plugin);
    if (plugin == NULL || gpubuf_pool_create(frame_size, 4, &options, &plugin->pool) != GPUBUF_OK ||
        gpubuf_scratch_create(gpu, &plugin->scratch) != GPUBUF_OK) {
        plugin_close(plugin);
        return NULL;
    }
    return plugin;
}

static int plugin_process(struct plugin *plugin, int shade, gpubuf_stream stream) {
    void *temporary = NULL;
    gpubuf_slot slot;
    int status = gpubuf_scratch_get(plugin->scratch, frame_size, stream, &temporary);
    if (status == GPUBUF_OK) {
        status = gpubuf_pool_acquire(plugin->pool, GPUBUF_FOREVER, &slot);
    }
    if (status != GPUBUF_OK) {
        return status;
    }
    memset(slot.host, shade, slot.size);
    /* Launch kernels on `stream` here, with slot.device and `temporary`. */
    return gpubuf_pool_release_after(plugin->pool, slot.index, stream, GPUBUF_NO_GPU);
}

int main(void) {
    enum { frames = 100 };
    struct plugin *plugin = plugin_open(0);
    int done = 0;
    while (plugin != NULL && done < frames && plugin_process(plugin, done, NULL) == GPUBUF_OK) {
        ++done;
    }
    if (done < frames) {
        fprintf(stderr, "%s\n", gpubuf_last_error());
    }
    printf("%d frames through one handle\n", done);
    plugin_close(plugin);
    return done < frames;
}
