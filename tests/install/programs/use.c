/* SPDX-License-Identifier: MIT */
/* A C11 user of the installed library. Prints the version and the backend. */
#include <gpubuf/gpubuf.h>

#include <stdio.h>
#include <string.h>

int main(void) {
    gpubuf_buffer *buffer = NULL;
    /* A refusal is an exception inside the library, so this needs the C++ runtime to work. */
    if (gpubuf_buffer_create(0, NULL, &buffer) != GPUBUF_ERROR_INVALID) {
        return 2;
    }
    gpubuf_buffer_info info = {.struct_size = sizeof(info)};
    if (gpubuf_buffer_create(4 << 20, NULL, &buffer) || gpubuf_buffer_get_info(buffer, &info)) {
        puts(gpubuf_last_error());
        return 1;
    }
    memset(gpubuf_buffer_host(buffer), 1, gpubuf_buffer_size(buffer));
    printf("%s %s\n", gpubuf_version(), gpubuf_backend_name(info.backend));
    gpubuf_buffer_destroy(buffer);
    return 0;
}
