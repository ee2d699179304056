/* SPDX-License-Identifier: MIT */
/* The table of pixel formats: their names, and their layouts. Include <gpubuf/gpubuf.h>. */
#ifndef GPUBUF_C_PIXELS_H
#define GPUBUF_C_PIXELS_H

#include <gpubuf/c/core.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum gpubuf_model {
    GPUBUF_MODEL_GREY = 0,
    GPUBUF_MODEL_BAYER = 1,
    GPUBUF_MODEL_YUV = 2,
    GPUBUF_MODEL_RGB = 3
} gpubuf_model;

/* How a row's samples are stored. */
typedef enum gpubuf_packing {
    GPUBUF_PACKING_BYTE = 0,
    GPUBUF_PACKING_WORD = 1,      /* 16 bits, little-endian, with the value in the low ones */
    GPUBUF_PACKING_HIGH_WORD = 2, /* the same, with the value in the high ones */
    GPUBUF_PACKING_BIG_WORD = 3,  /* 16 bits, big-endian */
    GPUBUF_PACKING_MIPI = 4, /* the high bytes of 4 samples, or 2 of 12 bits; then their low bits */
    GPUBUF_PACKING_BIG_BITS = 5, /* 10 bits after 10 bits, highest first */
    GPUBUF_PACKING_IPU3 = 6,     /* 25 samples of 10 bits in 32 bytes, lowest first */
    GPUBUF_PACKING_LITTLE_BITS =
        7, /* one sample's bits after another's, lowest first, as in Mono12p */
    GPUBUF_PACKING_GIGE =
        8 /* 2 samples in 3 bytes, with their low bits between, as in Mono12Packed */
} gpubuf_packing;

/*
 * Each of the last four names is "" if that system has none. If it has several, they are separated
 * by spaces, and the first is the one to write. A name that several formats have means the first of
 * them in the table.
 */
typedef struct gpubuf_pixel_format {
    uint32_t fourcc;
    int32_t model;     /* a gpubuf_model */
    const char *order; /* the samples that repeat in each plane, as in "Y/UV"; Bayer's 2x2 tile */
    int32_t packing;   /* a gpubuf_packing */
    int32_t bits;      /* of one sample's value */
    int32_t x_shift;   /* there is one U and one V for 1 << x_shift columns */
    int32_t y_shift;   /* and for 1 << y_shift rows */
    const char *v4l2;  /* the fourcc's characters, as in "NV12", "Y16" or "Y16-BE" */
    const char *genicam;
    const char *gstreamer;
    const char *ros;
    const char *y4m;
} gpubuf_pixel_format;

/* The table, which is a constant. `count` gets its length. */
const gpubuf_pixel_format *gpubuf_pixel_formats(size_t *count);

/*
 * Finds the code for a GenICam name such as "BayerRG8", or for any V4L2 code such as "MJPG".
 *
 * Errors: INVALID if the name is neither.
 */
int gpubuf_parse_fourcc(const char *name, uint32_t *fourcc);

#ifdef __cplusplus
}
#endif

#endif
