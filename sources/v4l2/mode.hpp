// SPDX-License-Identifier: MIT
// A camera's format and frame rate: changing only what was asked for, and saying what they mean.
#pragma once

#include "v4l2/device.hpp"

namespace gpubuf::sources {

/// As the driver gives them.
struct CameraSettings {
    v4l2_format format;
    v4l2_fract interval; // 0/0 if unknown
};

struct CameraMode {
    /// One of the separate pieces of memory that the driver wants for a frame.
    struct Piece {
        uint32_t size;
        uint32_t pitch;
    };

    uint32_t fourcc;
    uint32_t width;
    uint32_t height;
    gpubuf_fraction rate; // of buffers; 0/0 if unknown
    gpubuf_video video;
    std::vector<Piece> pieces;
};

CameraSettings settings_of(const V4l2Device &device);

/// Does what it can. The driver must have no buffers.
void restore(const V4l2Device &device, CameraSettings settings);

/// If the camera lacks the pixel format, this throws and leaves it as it was.
CameraMode configure(const V4l2Device &device, const CameraSettings &current,
                     const gpubuf_camera_options &options);

} // namespace gpubuf::sources
