// SPDX-License-Identifier: MIT
// All that one conversion needs to know. It is the kernel's one parameter.
#pragma once

#include "base/samples.hpp"

namespace gpubuf::impl::convert {

/// How one direction of the output maps to the frame.
struct Axis {
    int64_t start; // where the picture's first output pixel is in the crop, in 2^-32 pixels
    int64_t step;
    int crop_first;
    int crop_size;
    int frame_size;
    int picture_first; // in the output; a letterbox's bars are before and after the picture
    int picture_size;
    int size;
};

/// Where Y, U or V is, or R, G or B. Channels in one plane have the same plane fields.
struct Channel {
    int first; // as in Component
    int step;
    int x_shift;
    int y_shift;
    int last_x; // after the shifts. A driver may round an odd size down
    int last_y;

    const uint8_t *plane;
    uint32_t pitch;
    int row_size;
    int group_pixels; // so many columns of the frame have their samples in so many bytes
    int group_bytes;

    int shared_offset; // of the plane's part of a tile, in shared memory
    int shared_pitch;
    bool loads_plane; // it is the first channel in its plane
};

enum class Kind { grey, bayer, three_channels };

/// One channel of the output: clamp(weights . samples + offset, 0, 1) * gain + bias.
struct Colour {
    float weights[3];
    float offset;
    float fill;
    float gain;
    float bias;
};

struct Job {
    Kind kind;
    Samples samples;
    int red_x; // in a Bayer cell
    int red_y;
    Channel channels[3]; // grey and Bayer use only the first
    Axis x;
    Axis y;
    Colour colours[3];

    const uint8_t *frame;
    uint64_t frame_size;
    uint64_t arrived;       // of those bytes
    const uint32_t *cancel; // if not null and not 0, it has that count instead: see gpubuf_progress

    uint8_t *out;
    int element_size;       // 1 is uint8, 2 is float16, and 4 is float32
    int64_t channel_stride; // in bytes
    int64_t y_stride;
    int64_t x_stride;

    int log_tile_width; // a block of the kernel makes one tile of the output
    int tile_height;
};

inline constexpr const char *kernel_name = "gpubuf_convert";
inline constexpr int block_threads = 256;

} // namespace gpubuf::impl::convert
