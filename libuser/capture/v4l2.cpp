// SPDX-License-Identifier: MIT
#include "capture/v4l2.hpp"

#include "format/format.hpp"
#include "os/new_fd.hpp"

#include <fcntl.h>

namespace gpubuf::impl {
namespace {

[[noreturn]] void fail_camera(int error, const char *what) {
    switch (error) {
    case ENODEV:
    case ENXIO:
        fail(GPUBUF_ERROR_NO_DEVICE, "the camera has been disconnected");
    case EBUSY:
        fail(GPUBUF_ERROR_BUSY, "another program is using the camera");
    default:
        fail_system(error, what);
    }
}

Fd open_node(const std::string &path) {
    Fd fd = adopt(open(path.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC | O_NOCTTY));
    if (!fd && (errno == ENOENT || errno == ENODEV || errno == ENXIO)) {
        fail(GPUBUF_ERROR_NO_DEVICE, "there is no such camera; see v4l2-ctl --list-devices");
    }
    if (!fd && errno == EACCES) {
        fail(GPUBUF_ERROR_PERMISSION,
             "no permission; run `sudo usermod -aG video $USER` and log in again");
    }
    checked(fd.get(), "cannot open it");
    return fd;
}

// The two forms of a format start with the same fields.
template <class Pixels> void ask_for(Pixels &pixels, const gpubuf_camera_options &options) {
    const Pixels current = pixels;
    pixels = {}; // the old pitches and sizes would be taken as wishes
    pixels.width = options.width != 0 ? options.width : current.width;
    pixels.height = options.height != 0 ? options.height : current.height;
    pixels.pixelformat = options.fourcc != 0 ? options.fourcc : current.pixelformat;
    pixels.field = current.field;
}

} // namespace

V4l2Device::V4l2Device(const std::string &path) : fd_{[&path] { return open_node(path); }} {
    v4l2_capability about{};
    if (fd_.of("this camera").control(VIDIOC_QUERYCAP, &about) != 0) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "it is no V4L2 device");
    }
    const uint32_t can =
        (about.capabilities & V4L2_CAP_DEVICE_CAPS) != 0 ? about.device_caps : about.capabilities;
    if ((can & (V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_VIDEO_CAPTURE_MPLANE)) == 0) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "this node captures no video; see v4l2-ctl --list-devices");
    }
    type_ = (can & V4L2_CAP_VIDEO_CAPTURE) != 0 ? V4L2_BUF_TYPE_VIDEO_CAPTURE
                                                : V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE;
}

void V4l2Device::call(unsigned long request, void *argument, const char *what) const {
    if (const int error = fd_.of("this camera").control(request, argument)) {
        fail_camera(error, what);
    }
}

V4l2Device::Mode V4l2Device::configure(const gpubuf_camera_options &options) {
    v4l2_format format{};
    format.type = type_;
    call(VIDIOC_G_FMT, &format, "cannot get its format");
    if (options.width != 0 || options.height != 0 || options.fourcc != 0) {
        is_multiplanar() ? ask_for(format.fmt.pix_mp, options) : ask_for(format.fmt.pix, options);
        call(VIDIOC_S_FMT, &format, "cannot set its format");
    }

    const v4l2_pix_format &single = format.fmt.pix;
    const v4l2_pix_format_mplane &multi = format.fmt.pix_mp;
    Mode mode{single.pixelformat, single.width, single.height, {}, {}};
    if (options.fourcc != 0 && mode.fourcc != options.fourcc) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "it has no pixel format ", fourcc_text(options.fourcc),
             " and offers ", fourcc_text(mode.fourcc), "; see v4l2-ctl --list-formats");
    }
    piece_count_ = is_multiplanar() ? multi.num_planes : 1;
    if (piece_count_ == 0 || piece_count_ > GPUBUF_MAX_PLANES) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "its format has ", piece_count_, " planes");
    }
    for (uint32_t i = 0; i < piece_count_; ++i) {
        mode.pieces.push_back(
            is_multiplanar() ? Piece{multi.plane_fmt[i].sizeimage, multi.plane_fmt[i].bytesperline}
                             : Piece{single.sizeimage, single.bytesperline});
    }
    mode.interval = set_rate(options.frame_rate);
    return mode;
}

// Returns the interval that the driver settles on. Many have none to set.
v4l2_fract V4l2Device::set_rate(gpubuf_fraction frame_rate) {
    const Fd &fd = fd_.of("this camera");
    v4l2_streamparm parameters{};
    parameters.type = type_;
    parameters.parm.capture.timeperframe = {std::max(frame_rate.denominator, 1U),
                                            frame_rate.numerator};
    const bool known = (frame_rate.numerator != 0 && fd.control(VIDIOC_S_PARM, &parameters) == 0) ||
                       fd.control(VIDIOC_G_PARM, &parameters) == 0;
    const v4l2_fract interval = parameters.parm.capture.timeperframe;
    return known && interval.numerator != 0 && interval.denominator != 0 ? interval : v4l2_fract{};
}

std::optional<uint32_t> V4l2Device::request_buffers(v4l2_memory memory, uint32_t count) {
    v4l2_requestbuffers request{};
    request.type = type_;
    request.memory = memory_ = memory;
    request.count = count;
    const int error = fd_.of("this camera").control(VIDIOC_REQBUFS, &request);
    if (error == EINVAL || error == ENOTTY) {
        return std::nullopt;
    }
    if (error != 0) {
        fail_camera(error, "cannot set up its queue");
    }
    return request.count;
}

void V4l2Device::queue(uint32_t index, std::span<const Place> places) const {
    const auto point = [this](auto &target, const Place &place) {
        target.length = place.size;
        if (memory_ == V4L2_MEMORY_DMABUF) {
            target.m.fd = place.dmabuf;
        } else {
            target.m.userptr = reinterpret_cast<uintptr_t>(place.host);
        }
    };
    std::array<v4l2_plane, GPUBUF_MAX_PLANES> planes{};
    v4l2_buffer buffer{};
    buffer.index = index;
    buffer.type = type_;
    buffer.memory = memory_;
    if (is_multiplanar()) {
        for (size_t i = 0; i < places.size(); ++i) {
            point(planes[i], places[i]);
        }
        buffer.m.planes = planes.data();
        buffer.length = piece_count_;
    } else {
        point(buffer, places.front());
    }
    call(VIDIOC_QBUF, &buffer, "the driver refused a slot");
}

std::optional<V4l2Device::Capture> V4l2Device::dequeue() const {
    std::array<v4l2_plane, GPUBUF_MAX_PLANES> planes{};
    v4l2_buffer buffer{};
    buffer.type = type_;
    buffer.memory = memory_;
    if (is_multiplanar()) {
        buffer.m.planes = planes.data();
        buffer.length = piece_count_;
    }
    const int error = fd_.of("this camera").control(VIDIOC_DQBUF, &buffer);
    if (error == EAGAIN) {
        return std::nullopt;
    }
    if (error != 0) {
        fail_camera(error, "the driver has stopped capturing");
    }

    Capture capture{.index = buffer.index,
                    .sequence = buffer.sequence,
                    .damaged = (buffer.flags & V4L2_BUF_FLAG_ERROR) != 0,
                    .timestamp_ns = int64_t{buffer.timestamp.tv_sec} * 1'000'000'000 +
                                    int64_t{buffer.timestamp.tv_usec} * 1000,
                    .data_offsets = {},
                    .last_piece_used =
                        is_multiplanar() ? planes[piece_count_ - 1].bytesused : buffer.bytesused};
    for (uint32_t i = 0; i < piece_count_; ++i) {
        capture.data_offsets[i] = planes[i].data_offset;
    }
    return capture;
}

void V4l2Device::start() const {
    uint32_t type = type_;
    call(VIDIOC_STREAMON, &type, "cannot start it");
}

void V4l2Device::stop() const noexcept {
    uint32_t type = type_;
    ioctl(fd(), VIDIOC_STREAMOFF, &type);
}

} // namespace gpubuf::impl
