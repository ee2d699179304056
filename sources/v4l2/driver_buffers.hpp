// SPDX-License-Identifier: MIT
// The driver's own buffers, which the MMAP transport copies from.
#pragma once

#include "v4l2/layout.hpp"

namespace gpubuf::sources {

class DriverBuffers {
public:
    /// Maps them all.
    DriverBuffers(const V4l2Device &device, const CameraLayout &layout, uint32_t count);

    void copy(const V4l2Device::Capture &capture, std::byte *slot) const;

private:
    struct Unmap {
        void operator()(std::byte *data) const noexcept;
        size_t size;
    };

    const CameraLayout &layout_;
    std::vector<std::unique_ptr<std::byte, Unmap>> pieces_; // by buffer, then by piece
};

} // namespace gpubuf::sources
