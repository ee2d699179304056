// SPDX-License-Identifier: MIT
// `gpubuf cameras`: each V4L2 camera's formats, sizes and rates, and each GenICam camera. It
// changes no setting.
#pragma once

#include <gpubuf/gpubuf.hpp>

#include <optional>
#include <string>
#include <vector>

namespace tool {

struct FrameSize {
    uint32_t width;
    uint32_t height;
};

/// One size, or every size from `size` to `largest` in steps of `step`.
struct SizeOffer {
    FrameSize size;
    std::optional<FrameSize> largest{};
    std::optional<FrameSize> step{};
    std::vector<gpubuf::Fraction> rates{}; // at the largest size
    bool rates_are_range = false;          // then they are the lowest and the highest
};

struct FormatOffer {
    std::string fourcc;
    std::string description;
    bool compressed;
    bool convertible;
    std::vector<SizeOffer> sizes;
};

struct CameraInfo {
    std::string path;
    std::string error{}; // if the node cannot be opened, and nothing else is known
    std::string name{};
    std::string driver{};
    std::string bus{};
    std::string fourcc{}; // what it is set to; empty if it does not say
    FrameSize size{};
    std::optional<gpubuf::Fraction> rate{};
    std::vector<FormatOffer> formats{};
};

using Cameras = std::vector<CameraInfo>;

/// Those of /dev/video* that capture video, in the order of their numbers, and then the GenICam
/// ones.
Cameras find_cameras();

void print_text(const Cameras &cameras);

} // namespace tool
