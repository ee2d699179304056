/* SPDX-License-Identifier: MIT */
/* A contiguous buffer with no library: open and mmap. Only INFO needs gpubuf's header. */
#include <gpubuf/uapi.h>

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

int main(void) {
    const size_t size = (size_t)3840 * 2160 * 3;
    const int fd = open(GPUBUF_DEVICE_PATH, O_RDWR | O_CLOEXEC);
    if (fd < 0) {
        perror(GPUBUF_DEVICE_PATH);
        return 1;
    }
    void *frame = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    struct gpubuf_ioc_info info = {0};
    if (frame == MAP_FAILED || ioctl(fd, GPUBUF_IOC_INFO, &info) != 0) {
        perror("cannot allocate a frame");
        return 1;
    }
    memset(frame, 0x80, size);
    printf("%u run of %llu bytes\n", info.segment_count, (unsigned long long)info.segment_size);
    return 0; /* which frees it */
}
