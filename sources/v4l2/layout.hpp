// SPDX-License-Identifier: MIT
// Where a camera's frame lies in a slot. The driver's sizes and pitches decide.
#pragma once

#include "v4l2/mode.hpp"

namespace gpubuf::sources {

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

    /// What the driver says of one frame.
    [[nodiscard]] PublishOptions describe(const V4l2Device::Capture &capture) const noexcept;

private:
    gpubuf_format format_;
    std::vector<Extent> extents_;
};

} // namespace gpubuf::sources
