// SPDX-License-Identifier: MIT
#include <cstdarg>

#include <sys/syscall.h>

#include "driver.hpp"

// This takes the place of the C library's, for libgpubuf too.
extern "C" int ioctl(int fd, unsigned long request, ...) noexcept {
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    const auto result = static_cast<int>(syscall(SYS_ioctl, fd, request, argument));
    if (result == 0 && test::after_ioctl) {
        test::after_ioctl(fd, static_cast<unsigned>(request), argument);
    }
    return result;
}
