// SPDX-License-Identifier: MIT
// All that one conversion needs to know. It is the kernel's one parameter.
#pragma once

#include "base/samples.hpp"

#include <gpubuf/c/progress.h>

// On a GPU, a loop over channels is unrolled so that its arrays stay in registers. The other loops
// are not, to keep the PTX small.
#ifdef __CUDA_ARCH__
#define GPUBUF_UNROLLED _Pragma("unroll")
#define GPUBUF_ROLLED _Pragma("unroll 1")
#else
#define GPUBUF_UNROLLED
#define GPUBUF_ROLLED
#endif

namespace gpubuf::impl::convert {

template <class T> GPUBUF_ANYWHERE T lesser(T a, T b) {
    return b < a ? b : a;
}

template <class T> GPUBUF_ANYWHERE T greater(T a, T b) {
    return a < b ? b : a;
}

template <class T> GPUBUF_ANYWHERE T clamped(T value, T low, T high) {
    return lesser(greater(value, low), high);
}

/// Inclusive, and empty if `last` is less than `first`.
struct Span {
    int first;
    int last;

    [[nodiscard]] GPUBUF_ANYWHERE int size() const { return last - first + 1; }
    [[nodiscard]] GPUBUF_ANYWHERE bool has(int i) const { return i >= first && i <= last; }

    [[nodiscard]] GPUBUF_ANYWHERE Span within(Span other) const {
        return {greater(first, other.first), lesser(last, other.last)};
    }
};

/// How one direction of the output maps to the frame. Positions are in 2^-32 pixels of the frame,
/// and a pixel's centre is at its index.
struct Axis {
    int64_t start; // the centre of the picture's first output pixel
    int64_t step;
    Span crop;    // or a box, which may reach outside the frame
    Span picture; // in the output; a letterbox's bars are before and after it
    int frame_size;
    int size; // of the output
};

struct Axes {
    Axis x;
    Axis y;
};

struct Filter {
    bool antialias;
    bool cubic;
};

struct Plane {
    uint64_t offset;
    uint32_t pitch;
    int row_size;
    int last_row; // a driver may round an odd size down
    int y_shift;
    int group_pixels; // so many columns of the frame have their samples in so many bytes
    int group_bytes;
};

/// Where Y, U or V is, or R, G or B. See Component.
struct Channel {
    int plane;
    int first;
    int step;
};

enum class Kind { grey, bayer, three_channels };

/// How the fields of a picture are stored, if it has any.
enum class Fields { woven, top_then_bottom, bottom_then_top };

/// Where a picture's samples are.
struct Source {
    const uint8_t *bytes;
    uint64_t size; // of a whole frame
    Kind kind;
    Fields fields;
    Samples samples;
    int red_x; // in a Bayer cell
    int red_y;
    int chroma_shift; // the second and third channel of pixel x are at x >> chroma_shift
    int last_chroma;
    int plane_count;
    Plane planes[3];
    Channel channels[3]; // grey and Bayer use only the first
};

/// One of red, green and blue, from 0 to 1, is clamp(weights . samples + offset).
struct Colour {
    float weights[3];
    float offset;
};

/// Then a colour below `toe` is multiplied by `slope`, and any other is raised to `exponent`.
struct Curve {
    float exponent; // 1 for no curve
    float toe;
    float slope;
    float lift; // the power is multiplied by 1 + lift, and then loses that much
};

struct Output {
    uint8_t *data;
    int channels;
    int element_size;       // 1 is uint8, 2 is float16, and 4 is float32
    int64_t box_stride;     // in bytes
    int64_t channel_stride; // from red to green, so negative for BGR
    int64_t y_stride;
    int64_t x_stride;
    float fill[3]; // these are for red, green and blue
    float gain[3];
    float bias[3];
};

struct Boxes {
    const uint8_t *data; // null for the crop
    int count;
    int dtype;
    int64_t box_stride; // in bytes
    int64_t number_stride;
};

struct Job {
    Source source;
    gpubuf_progress progress; // `limit` bytes are this frame's, unless the cancel word says fewer
    Colour colours[3];
    Curve curve;
    Filter filter;
    bool letterbox;
    Axes axes;
    Boxes boxes;
    Output out;

    Span rows; // of the output, which this launch makes
    int log_tile_width;
    int tile_height;
};

} // namespace gpubuf::impl::convert
