// SPDX-License-Identifier: MIT
// Whether a camera's input has the signal that the driver was set up for. Without one, many drivers
// go on giving frames, with no error.
#pragma once

#include "v4l2/device.hpp"

namespace gpubuf::sources {

class CameraInput {
public:
    /// Both throw if the source has another size or video standard than the driver is set to.
    explicit CameraInput(const V4l2Device &device);

    /// For POLLPRI. The `queued` buffers that the driver has may be from before the change.
    void read_events(size_t queued);

    /// Call this once for each frame. It throws likewise.
    bool next_frame_is_sound();

private:
    [[nodiscard]] bool has_signal() const;

    const V4l2Device &device_;
    bool had_signal_ = false;
    size_t doubtful_frames_ = 0;
};

} // namespace gpubuf::sources
