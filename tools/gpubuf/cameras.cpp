// SPDX-License-Identifier: MIT
#include "cameras.hpp"

#include "fd.hpp"
#include "pixel_formats.hpp"
#include "text.hpp"

#include <cstring>
#include <filesystem>
#include <map>

#include <fcntl.h>
#include <linux/videodev2.h>

namespace tool {
namespace {

using gpubuf::impl::Fd;
using gpubuf::impl::fourcc_name;

template <size_t size> std::string driver_text(const uint8_t (&bytes)[size]) {
    return {std::begin(bytes), std::ranges::find(bytes, 0)};
}

gpubuf::Fraction per_second(v4l2_fract interval) {
    return {interval.denominator, interval.numerator};
}

void add_rates(const Fd &node, uint32_t fourcc, SizeOffer &offer) {
    v4l2_frmivalenum interval{};
    interval.pixel_format = fourcc;
    interval.width = offer.largest.value_or(offer.size).width;
    interval.height = offer.largest.value_or(offer.size).height;
    for (; !offer.rates_are_range && node.control(VIDIOC_ENUM_FRAMEINTERVALS, &interval) == 0;
         ++interval.index) {
        offer.rates_are_range = interval.type != V4L2_FRMIVAL_TYPE_DISCRETE;
        if (offer.rates_are_range) {
            offer.rates = {per_second(interval.stepwise.max), per_second(interval.stepwise.min)};
        } else {
            offer.rates.push_back(per_second(interval.discrete));
        }
    }
}

std::vector<SizeOffer> sizes_of(const Fd &node, uint32_t fourcc) {
    std::vector<SizeOffer> offers;
    v4l2_frmsizeenum size{};
    size.pixel_format = fourcc;
    for (; node.control(VIDIOC_ENUM_FRAMESIZES, &size) == 0; ++size.index) {
        const v4l2_frmsize_stepwise &range = size.stepwise;
        offers.push_back(size.type == V4L2_FRMSIZE_TYPE_DISCRETE
                             ? SizeOffer{{size.discrete.width, size.discrete.height}}
                             : SizeOffer{{range.min_width, range.min_height},
                                         FrameSize{range.max_width, range.max_height},
                                         FrameSize{range.step_width, range.step_height}});
        add_rates(node, fourcc, offers.back());
        if (offers.back().largest) {
            break; // a range is the only entry
        }
    }
    return offers;
}

void add_settings(const Fd &node, uint32_t type, CameraInfo &camera) {
    v4l2_format format{};
    format.type = type;
    if (node.control(VIDIOC_G_FMT, &format) == 0) { // both forms start with the same fields
        camera.fourcc = fourcc_name(format.fmt.pix.pixelformat);
        camera.size = {format.fmt.pix.width, format.fmt.pix.height};
    }
    v4l2_streamparm parameters{};
    parameters.type = type;
    if (node.control(VIDIOC_G_PARM, &parameters) == 0 &&
        parameters.parm.capture.timeperframe.numerator != 0) {
        camera.rate = per_second(parameters.parm.capture.timeperframe);
    }
}

// Nothing for a node that captures no video, such as a USB camera's metadata.
std::optional<CameraInfo> examine(const std::string &path) {
    const Fd node{open(path.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC | O_NOCTTY)};
    if (!node) {
        return CameraInfo{path, errno == EACCES ? "no permission; join the video group"
                                                : std::strerror(errno)};
    }
    v4l2_capability about{};
    if (node.control(VIDIOC_QUERYCAP, &about) != 0) {
        return std::nullopt;
    }
    const uint32_t can =
        (about.capabilities & V4L2_CAP_DEVICE_CAPS) != 0 ? about.device_caps : about.capabilities;
    if ((can & (V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_VIDEO_CAPTURE_MPLANE)) == 0) {
        return std::nullopt;
    }

    CameraInfo camera{path, "", driver_text(about.card), driver_text(about.driver),
                      driver_text(about.bus_info)};
    v4l2_fmtdesc format{};
    format.type = (can & V4L2_CAP_VIDEO_CAPTURE) != 0 ? V4L2_BUF_TYPE_VIDEO_CAPTURE
                                                      : V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE;
    add_settings(node, format.type, camera);
    for (; node.control(VIDIOC_ENUM_FMT, &format) == 0; ++format.index) {
        camera.formats.push_back({fourcc_name(format.pixelformat), driver_text(format.description),
                                  (format.flags & V4L2_FMT_FLAG_COMPRESSED) != 0,
                                  gpubuf::find_pixel_format(format.pixelformat) != nullptr,
                                  sizes_of(node, format.pixelformat)});
    }
    return camera;
}

std::string rate_text(gpubuf::Fraction rate) {
    return text::format("{:.4g}", static_cast<double>(rate.numerator) / rate.denominator);
}

std::string offer_text(const SizeOffer &offer) {
    std::string line = text::format("{}x{}", offer.size.width, offer.size.height);
    if (offer.largest && offer.step) {
        line += text::format(" to {}x{} in steps of {}x{}", offer.largest->width,
                             offer.largest->height, offer.step->width, offer.step->height);
    }
    const char *separator = " at ";
    for (const gpubuf::Fraction rate : offer.rates) {
        line += std::exchange(separator, offer.rates_are_range ? " to " : ", ") + rate_text(rate);
    }
    return line;
}

} // namespace

Cameras find_cameras() {
    std::map<std::pair<size_t, std::string>, std::string> paths; // video10 comes after video9
    for (const auto &entry : std::filesystem::directory_iterator{"/dev"}) {
        if (const std::string name = entry.path().filename();
            name.starts_with("video") && !entry.is_symlink()) {
            paths[{name.size(), name}] = entry.path();
        }
    }
    Cameras cameras;
    for (const auto &[order, path] : paths) {
        if (auto camera = examine(path)) {
            cameras.push_back(std::move(*camera));
        }
    }
    const auto add = [](void *list, const gpubuf_found_camera *found) {
        const std::string source = found->source;
        static_cast<Cameras *>(list)->push_back(
            {source, found->error, found->name, source.substr(0, source.find(':')), found->place});
    };
    gpubuf::detail::check(gpubuf_find_genicam_cameras(add, &cameras));
    return cameras;
}

void print_text(const Cameras &cameras) {
    if (cameras.empty()) {
        text::print("There is no camera.\n");
    }
    for (const CameraInfo &camera : cameras) {
        if (!camera.error.empty()) {
            text::print("{}: {}\n", printable(camera.path), camera.error);
            continue;
        }
        text::print("{}: {} ({}, {})\n", printable(camera.path), quote(camera.name),
                    printable(camera.driver), printable(camera.bus));
        if (!camera.fourcc.empty()) {
            text::print("  set to {} {}x{}{}\n", printable(camera.fourcc), camera.size.width,
                        camera.size.height, camera.rate ? " at " + rate_text(*camera.rate) : "");
        }
        for (const FormatOffer &format : camera.formats) {
            text::print("  {:<7} {}{}\n", printable(format.fourcc), printable(format.description),
                        format.convertible ? "" : " (not for the converter)");
            for (const SizeOffer &offer : format.sizes) {
                text::print("            {}\n", offer_text(offer));
            }
        }
    }
}

} // namespace tool
