/* SPDX-License-Identifier: MIT */
/* Pixel formats, tensor formats and plane layouts. Include <gpubuf/gpubuf.h>. */
#ifndef GPUBUF_C_FORMAT_H
#define GPUBUF_C_FORMAT_H

#include <gpubuf/c/core.h>

#ifdef __cplusplus
extern "C" {
#endif

#define GPUBUF_MAX_PLANES 4

/*
 * Pixel formats are V4L2's codes: GPUBUF_FOURCC('N', 'V', '1', '2') is V4L2_PIX_FMT_NV12. A
 * big-endian format's code also has bit 31 set.
 */
#define GPUBUF_FOURCC(a, b, c, d)                                                                  \
    ((uint32_t)(a) | (uint32_t)(b) << 8 | (uint32_t)(c) << 16 | (uint32_t)(d) << 24)

/* `height` rows of `width` pixels, each of `channels` numbers. */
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

/* The matrix between Y'CbCr and R'G'B'. */
typedef enum gpubuf_encoding {
    GPUBUF_ENCODING_UNKNOWN = 0, /* the converter takes this for BT.601 */
    GPUBUF_ENCODING_BT601 = 1,
    GPUBUF_ENCODING_BT709 = 2,
    GPUBUF_ENCODING_BT2020 = 3, /* with non-constant luminance */
    GPUBUF_ENCODING_SMPTE240M = 4
} gpubuf_encoding;

typedef enum gpubuf_range {
    GPUBUF_RANGE_UNKNOWN = 0, /* the converter takes this for limited in YUV, and else for full */
    GPUBUF_RANGE_LIMITED = 1, /* at 8 bits, black is 16 and white is 235 */
    GPUBUF_RANGE_FULL = 2
} gpubuf_range;

typedef enum gpubuf_field_order {
    GPUBUF_FIELDS_UNKNOWN = 0,
    GPUBUF_FIELDS_PROGRESSIVE = 1,
    /* Two fields, row by row. The name says which is older. */
    GPUBUF_FIELDS_TOP_FIRST = 2,
    GPUBUF_FIELDS_BOTTOM_FIRST = 3,
    /* Two fields: all rows of the older one, and then all rows of the other. */
    GPUBUF_FIELDS_SEQUENTIAL_TOP_FIRST = 4,
    GPUBUF_FIELDS_SEQUENTIAL_BOTTOM_FIRST = 5,
    /* Each frame is one field, and the format has the height and the rate of those. */
    GPUBUF_FIELDS_ALTERNATE = 6, /* see GPUBUF_FRAME_BOTTOM_FIELD */
    GPUBUF_FIELDS_TOP_ONLY = 7,
    GPUBUF_FIELDS_BOTTOM_ONLY = 8
} gpubuf_field_order;

/* How a picture's samples and rows are to be understood. */
typedef struct gpubuf_video {
    int32_t encoding;    /* a gpubuf_encoding */
    int32_t range;       /* a gpubuf_range */
    int32_t field_order; /* a gpubuf_field_order */
} gpubuf_video;

/* The type of a tensor's elements, in the host's byte order. */
typedef enum gpubuf_dtype {
    GPUBUF_DTYPE_UINT8 = 1,
    GPUBUF_DTYPE_UINT16 = 2,
    GPUBUF_DTYPE_UINT32 = 3,
    GPUBUF_DTYPE_UINT64 = 4,
    GPUBUF_DTYPE_INT8 = 5,
    GPUBUF_DTYPE_INT16 = 6,
    GPUBUF_DTYPE_INT32 = 7,
    GPUBUF_DTYPE_INT64 = 8,
    GPUBUF_DTYPE_FLOAT16 = 9,
    GPUBUF_DTYPE_BFLOAT16 = 10,
    GPUBUF_DTYPE_FLOAT32 = 11,
    GPUBUF_DTYPE_FLOAT64 = 12,
    GPUBUF_DTYPE_COMPLEX64 = 13 /* two float32: the real part, then the imaginary part */
} gpubuf_dtype;

/* "uint8", "float16" and so on; NULL for a value that is not a gpubuf_dtype. */
const char *gpubuf_dtype_name(int dtype);

#define GPUBUF_MAX_DIMENSIONS 4

typedef struct gpubuf_tensor {
    int32_t dtype; /* a gpubuf_dtype */
    uint32_t dimensions;
    uint64_t shape[GPUBUF_MAX_DIMENSIONS];
} gpubuf_tensor;

/* What the bytes of a ring's frames mean. */
typedef struct gpubuf_format {
    uint32_t fourcc; /* 0 for data that is not an image */
    uint32_t width;
    uint32_t height;
    uint32_t plane_count;
    gpubuf_fraction frame_rate; /* frames a second; 0/0 if unknown */
    uint64_t frame_size;        /* the largest size of a frame, in bytes */
    gpubuf_plane planes[GPUBUF_MAX_PLANES];
    char metadata[256];   /* the writer's own NUL-terminated text, for its readers */
    gpubuf_tensor tensor; /* all zeros unless gpubuf_format_init_tensor() made the format */
    gpubuf_video video;   /* all unknown in a new format; a camera's has what its source says */
    uint32_t padding;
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

/* These get and set format->video. */
int gpubuf_format_get_video(const gpubuf_format *format, gpubuf_video *video);

/* Errors: INVALID for a value that is not in its enum, or a tensor's format. */
int gpubuf_format_set_video(gpubuf_format *format, const gpubuf_video *video);

/*
 * Fills in `format` for a tensor in row-major order with no padding. The format has one plane,
 * whose rows are the last dimension. Its frame rate and metadata may be set afterwards.
 *
 * Errors: INVALID for an unknown dtype, other than 1 to GPUBUF_MAX_DIMENSIONS dimensions, a length
 * of 0, a last dimension of 4 GiB or more, or other dimensions whose product is 2^32 or more.
 */
int gpubuf_format_init_tensor(int dtype, size_t dimensions, const uint64_t *shape,
                              gpubuf_format *format);

/* Gets format->tensor. */
int gpubuf_format_get_tensor(const gpubuf_format *format, gpubuf_tensor *tensor);

#define GPUBUF_FORMAT_TEXT_SIZE 128 /* with the NUL */

/* Writes a format for people to read: "1920x1080 NV12", "float16 (3, 224, 224)" or "100 bytes". */
int gpubuf_format_get_text(const gpubuf_format *format, char text[GPUBUF_FORMAT_TEXT_SIZE]);

#ifdef __cplusplus
}
#endif

#endif
