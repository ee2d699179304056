// SPDX-License-Identifier: MIT
// Where a camera's frame lies in a slot. The driver's sizes and pitches decide.
#pragma once

#include "capture/mode.hpp"
#include "ring/writer/writer.hpp"

namespace gpubuf::impl {

class CameraLayout {
public:
    /// Whole pages of a slot, for one of the driver's pieces.
    struct Extent {
        size_t offset;
        size_t size;
    };

    explicit CameraLayout(const CameraMode &mode);

    [[nodiscard]] const gpubuf_format &format() const noexcept { return format_; }
    [[nodiscard]] const std::vector<Extent> &extents() const noexcept { return extents_; }

    /// Fills in what the driver says of one frame, and returns how far each plane has moved.
    Writer::PlaneShifts describe(const V4l2Device::Capture &capture,
                                 gpubuf_publish_options &options) const noexcept;

private:
    gpubuf_format format_;
    std::vector<Extent> extents_;
};

} // namespace gpubuf::impl
