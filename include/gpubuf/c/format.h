/* SPDX-License-Identifier: MIT */
/* Pixel formats and plane layouts. Include <gpubuf/gpubuf.h>. */
#ifndef GPUBUF_C_FORMAT_H
#define GPUBUF_C_FORMAT_H

#include <gpubuf/c/core.h>

#ifdef __cplusplus
extern "C" {
#endif

#define GPUBUF_MAX_PLANES 4

/* Pixel formats are V4L2's codes: GPUBUF_FOURCC('N', 'V', '1', '2') is V4L2_PIX_FMT_NV12. */
#define GPUBUF_FOURCC(a, b, c, d)                                                                  \
    ((uint32_t)(a) | (uint32_t)(b) << 8 | (uint32_t)(c) << 16 | (uint32_t)(d) << 24)

/* `height` rows of `width` pixels, each of `channels` numbers. This struct never grows. */
typedef struct gpubuf_plane {
    uint64_t offset; /* of the first pixel, from the start of the frame */
    uint32_t width;
    uint32_t height;
    uint32_t pitch; /* bytes from one row to the next */
    uint16_t channels;
    uint16_t channel_size; /* bytes */
} gpubuf_plane;

typedef struct gpubuf_fraction {
    uint32_t numerator;
    uint32_t denominator;
} gpubuf_fraction;

/* This struct never grows, so a program built with any release can copy all of it. */
typedef struct gpubuf_format {
    uint32_t fourcc; /* 0 for data that is not an image */
    uint32_t width;
    uint32_t height;
    uint32_t plane_count;
    gpubuf_fraction frame_rate; /* frames a second; 0/0 if unknown */
    uint64_t frame_size;        /* the largest size of a frame, in bytes */
    gpubuf_plane planes[GPUBUF_MAX_PLANES];
    char metadata[256];    /* the writer's own NUL-terminated text, for its readers */
    uint32_t reserved[16]; /* 0, or as the library gave them */
} gpubuf_format;

/*
 * Fills in `format` with V4L2's layout for a picture, in which each plane directly follows the
 * previous one. `pitch` is the first plane's bytes per row, or 0 for no padding.
 *
 * Errors: INVALID if the width or height is not 1 to 65,536, or the pitch does not suit the width;
 * UNSUPPORTED if the library does not know the pixel format. In that case, zero the struct and fill
 * it in yourself.
 */
int gpubuf_format_init(uint32_t fourcc, uint32_t width, uint32_t height, uint32_t pitch,
                       gpubuf_format *format);

#ifdef __cplusplus
}
#endif

#endif
