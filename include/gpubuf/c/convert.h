/* SPDX-License-Identifier: MIT */
/* From a frame's pixels to a model's input, in one pass. Include <gpubuf/gpubuf.h>. */
#ifndef GPUBUF_C_CONVERT_H
#define GPUBUF_C_CONVERT_H

#include <gpubuf/c/reader.h>

#ifdef __cplusplus
extern "C" {
#endif

/* It never changes once made, so any number of threads and streams may use it at once. */
typedef struct gpubuf_converter gpubuf_converter;

/* BGR instead of RGB. */
#define GPUBUF_CONVERT_BGR (1U << 0)
/* (height, width, channels) instead of (channels, height, width). */
#define GPUBUF_CONVERT_INTERLEAVED (1U << 1)
/* Keep the picture's shape, centred between bars. */
#define GPUBUF_CONVERT_LETTERBOX (1U << 2)
/* Resize as OpenCV does, and not as Pillow and torchvision do. */
#define GPUBUF_CONVERT_NO_ANTIALIAS (1U << 3)

typedef enum gpubuf_interpolation {
    GPUBUF_INTERPOLATION_BILINEAR = 0,
    GPUBUF_INTERPOLATION_BICUBIC = 1
} gpubuf_interpolation;

/* As a gamma: the curve of sRGB. */
#define GPUBUF_GAMMA_SRGB (-1.0F)

#define GPUBUF_MAX_BOXES 65535

typedef struct gpubuf_rect {
    uint32_t x;
    uint32_t y;
    uint32_t width;
    uint32_t height;
} gpubuf_rect;

/*
 * A colour is ((sample - black_level) / (full scale - black_level) * white_balance) ^ (1 / gamma),
 * clipped to 0 to 1. It is then resized, and the output is (colour - mean) / std. A uint8 is
 * 255 * colour, and cannot have a mean or a std. `mean`, `std` and `fill` are in the output's order
 * of channels, and one channel uses only the first of each.
 */
typedef struct gpubuf_converter_options {
    uint32_t struct_size;
    uint32_t flags;   /* GPUBUF_CONVERT_* */
    int32_t dtype;    /* GPUBUF_DTYPE_UINT8, _FLOAT16 or _FLOAT32 */
    int32_t gpu;      /* load the kernels on this GPU now, and not in the first conversion */
    gpubuf_rect crop; /* the part of the frame to use; all zeros for all of it */
    float mean[3];
    float std[3];
    float fill[3];          /* the colour of a letterbox's bars, and of a box outside the frame */
    int32_t interpolation;  /* a gpubuf_interpolation */
    uint32_t channels;      /* 3, or 1 for the luma */
    float black_level;      /* in the format's own samples. Not for YUV, or a limited range */
    float white_balance[3]; /* red, green and blue */
    float gamma;            /* above 0, or GPUBUF_GAMMA_SRGB */
} gpubuf_converter_options;

#define GPUBUF_CONVERTER_OPTIONS_INIT                                                              \
    {                                                                                              \
        sizeof(gpubuf_converter_options), 0, GPUBUF_DTYPE_FLOAT32, GPUBUF_NO_GPU, {0, 0, 0, 0},    \
            {0, 0, 0}, {1, 1, 1}, {0, 0, 0}, GPUBUF_INTERPOLATION_BILINEAR, 3, 0, {1, 1, 1}, 1     \
    }

/*
 * For frames of `format`, and an output of `width` by `height` pixels. `options` may be NULL.
 *
 * Errors: UNSUPPORTED for a compressed or unknown pixel format, or another dtype; INVALID for a
 * size that is not 1 to 65,536, a crop outside the frame, a std of 0, or another option that is out
 * of its range; CUDA errors if the options name a GPU.
 */
int gpubuf_converter_create(const gpubuf_format *format, uint32_t width, uint32_t height,
                            const gpubuf_converter_options *options, gpubuf_converter **converter);

/* Conversions that are queued go on. */
void gpubuf_converter_destroy(gpubuf_converter *converter);

/* The output's tensor format, with the frames' rate. It belongs to the converter. */
const gpubuf_format *gpubuf_converter_format(const gpubuf_converter *converter);

/*
 * The point (x, y) of the output is (x * scale_x + offset_x, y * scale_y + offset_y) in the frame.
 * In both, (0, 0) is the top left corner of the first pixel.
 */
typedef struct gpubuf_mapping {
    double scale_x;
    double scale_y;
    double offset_x;
    double offset_y;
} gpubuf_mapping;

int gpubuf_converter_get_mapping(const gpubuf_converter *converter, gpubuf_mapping *mapping);

/* Memory for a tensor. */
typedef struct gpubuf_array {
    gpubuf_tensor tensor;
    int64_t strides[GPUBUF_MAX_DIMENSIONS]; /* in elements; all zeros for no padding */
    void *data;
} gpubuf_array;

/*
 * Converts a frame that `reader` holds, on this thread. For an early reader, it follows the rows,
 * and returns when the frame is published. Output rows that need bytes which never came are NaN, or
 * 0 in a uint8.
 *
 * The converter's format says how to read the bytes. The frame's may be another one with the same
 * size and layout, at any pitch.
 *
 * Errors: INVALID if the frame is not held or has another layout, or if `out` has another dtype or
 * shape than gpubuf_converter_format(), or is in device memory; UNSUPPORTED if the frame is in
 * device memory; INCOMPLETE as for gpubuf_reader_wait_published().
 */
int gpubuf_convert(const gpubuf_converter *converter, gpubuf_reader *reader,
                   const gpubuf_frame *frame, const gpubuf_array *out);

/*
 * Queues the same work on `stream`, and ties the frame to it. The frame may be released at once.
 * For an early reader, the work follows the rows. `out` is at a device pointer. See gpubuf_stream
 * for `gpu`.
 *
 * Errors: INVALID as above, or if the stream's GPU cannot reach `out`; those of
 * gpubuf_reader_tie().
 */
int gpubuf_convert_on(const gpubuf_converter *converter, gpubuf_reader *reader,
                      const gpubuf_frame *frame, const gpubuf_array *out, gpubuf_stream stream,
                      int gpu);

typedef struct gpubuf_converter_input {
    /* A frame and its reader, or else both NULL. */
    gpubuf_reader *reader;
    const gpubuf_frame *frame;

    /*
     * In place of a frame: integers that hold the bytes of the converter's format. If that has one
     * plane, they may instead be its rows, as in (height, width, 3), at any pitch.
     */
    const gpubuf_array *array;

    /*
     * NULL, or (N, 4) of x, y, width and height in the frame: float16, float32, float64, int32 or
     * int64. Each takes the place of the crop for one entry of `out`, which then has N as its first
     * dimension. A box that is empty or not finite, or has a number beyond 262,144 either way,
     * gives only the fill colour.
     */
    const gpubuf_array *boxes;

    /* On the CPU, the longest wait for an early frame's next rows, or its publish; 0 for no limit.
     */
    int64_t patience_ns;
} gpubuf_converter_input;

/*
 * These two take any input. On a stream, an array or boxes in host memory have been read when the
 * call returns, for which it may wait for the stream.
 *
 * Errors: as above; INVALID for an array or boxes of another shape or dtype, for more than
 * GPUBUF_MAX_BOXES, or if they are on a GPU that does not do the work; TIMEOUT after patience_ns.
 */
int gpubuf_convert_from(const gpubuf_converter *converter, const gpubuf_converter_input *input,
                        const gpubuf_array *out);
int gpubuf_convert_from_on(const gpubuf_converter *converter, const gpubuf_converter_input *input,
                           const gpubuf_array *out, gpubuf_stream stream, int gpu);

#ifdef __cplusplus
}
#endif

#endif
