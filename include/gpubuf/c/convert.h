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

#define GPUBUF_CONVERT_BGR (1U << 0) /* instead of RGB */
#define GPUBUF_CONVERT_INTERLEAVED                                                                 \
    (1U << 1)                              /* (height, width, 3) instead of (3, height, width)     \
                                            */
#define GPUBUF_CONVERT_LETTERBOX (1U << 2) /* keep the picture's shape, centred between bars */

typedef struct gpubuf_rect {
    uint32_t x;
    uint32_t y;
    uint32_t width;
    uint32_t height;
} gpubuf_rect;

/*
 * A colour is from 0 to 1, and the output is (colour - mean) / std. A uint8 is 255 * colour, and
 * cannot have a mean or a std. The three arrays are in the output's order of channels.
 */
typedef struct gpubuf_converter_options {
    uint32_t struct_size;
    uint32_t flags;   /* GPUBUF_CONVERT_* */
    int32_t dtype;    /* GPUBUF_DTYPE_UINT8, _FLOAT16 or _FLOAT32 */
    int32_t gpu;      /* load the kernel on this GPU now, and not in the first conversion */
    gpubuf_rect crop; /* the part of the frame to use; all zeros for all of it */
    float mean[3];
    float std[3];
    float fill[3]; /* the colour of a letterbox's bars */
} gpubuf_converter_options;

#define GPUBUF_CONVERTER_OPTIONS_INIT                                                              \
    {                                                                                              \
        sizeof(gpubuf_converter_options), 0, GPUBUF_DTYPE_FLOAT32, GPUBUF_NO_GPU, {0, 0, 0, 0},    \
            {0, 0, 0}, {1, 1, 1}, {                                                                \
            0, 0, 0                                                                                \
        }                                                                                          \
    }

/*
 * For frames of `format`, and an output of `width` by `height` pixels. `options` may be NULL.
 *
 * Errors: UNSUPPORTED for a compressed or unknown pixel format, or another dtype; INVALID for a
 * size that is not 1 to 65,536, a crop outside the frame, a std of 0, or a number that is not
 * finite; CUDA errors if the options name a GPU.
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
 * Converts a frame that `reader` holds, on this thread. For an early reader, it first waits until
 * the frame is published. The frame's pitch need not be that of the converter's format. Output
 * rows that need bytes which never came are NaN, or 0 in a uint8.
 *
 * Errors: INVALID if the frame is not held or has another format, or if `out` has another dtype or
 * shape than gpubuf_converter_format(), or is in device memory; UNSUPPORTED if the frame is in
 * device memory; INCOMPLETE as for gpubuf_reader_wait_published().
 */
int gpubuf_convert(const gpubuf_converter *converter, gpubuf_reader *reader,
                   const gpubuf_frame *frame, const gpubuf_array *out);

/*
 * Queues one kernel that does the same, and ties the frame to `stream`. The frame may be released
 * at once. For an early reader, the stream first waits for the whole picture. `out` is at a device
 * pointer. See gpubuf_stream for `gpu`.
 *
 * Errors: INVALID as above, or if the stream's GPU cannot reach `out`; those of
 * gpubuf_reader_tie().
 */
int gpubuf_convert_on(const gpubuf_converter *converter, gpubuf_reader *reader,
                      const gpubuf_frame *frame, const gpubuf_array *out, gpubuf_stream stream,
                      int gpu);

#ifdef __cplusplus
}
#endif

#endif
