// SPDX-License-Identifier: MIT
#include "v4l2/device.hpp"

#include <fcntl.h>

namespace gpubuf::sources {
namespace {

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

} // namespace

void fail_camera(int error, const std::string &what) {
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

V4l2Device::V4l2Device(const std::string &path) : fd_{[&path] { return open_node(path); }} {
    v4l2_capability about{};
    if (attempt(VIDIOC_QUERYCAP, &about) != 0) {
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

int V4l2Device::attempt(unsigned long request, void *argument) const {
    return fd_.of("this camera").control(request, argument);
}

void V4l2Device::call(unsigned long request, void *argument, const char *what) const {
    if (const int error = attempt(request, argument)) {
        fail_camera(error, what);
    }
}

std::optional<uint32_t> V4l2Device::request_buffers(v4l2_memory memory, uint32_t count) {
    v4l2_requestbuffers request{};
    request.type = type_;
    request.memory = memory_ = memory;
    request.count = count;
    const int error = attempt(VIDIOC_REQBUFS, &request);
    if (error == EINVAL || error == ENOTTY) {
        return std::nullopt;
    }
    if (error != 0) {
        fail_camera(error, "cannot set up its queue");
    }
    return request.count;
}

// The kernel takes room for more planes than the format has.
v4l2_buffer V4l2Device::make_buffer(uint32_t index, Planes &planes) const noexcept {
    v4l2_buffer buffer{};
    buffer.index = index;
    buffer.type = type_;
    buffer.memory = memory_;
    if (is_multiplanar()) {
        buffer.m.planes = planes.data();
        buffer.length = GPUBUF_MAX_PLANES;
    }
    return buffer;
}

V4l2Device::Window V4l2Device::window_of(uint32_t index, size_t piece) const {
    Planes planes{};
    v4l2_buffer buffer = make_buffer(index, planes);
    call(VIDIOC_QUERYBUF, &buffer, "cannot find the driver's buffer");
    return is_multiplanar() ? Window{planes[piece].m.mem_offset, planes[piece].length}
                            : Window{buffer.m.offset, buffer.length};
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
    Planes planes{};
    v4l2_buffer buffer = make_buffer(index, planes);
    for (size_t i = 0; i < places.size(); ++i) {
        is_multiplanar() ? point(planes[i], places[i]) : point(buffer, places[i]);
    }
    call(VIDIOC_QBUF, &buffer, "the driver refused a slot");
}

std::optional<V4l2Device::Capture> V4l2Device::dequeue() const {
    Planes planes{};
    v4l2_buffer buffer = make_buffer(0, planes);
    const int error = attempt(VIDIOC_DQBUF, &buffer);
    if (error == EAGAIN) {
        return std::nullopt;
    }
    if (error != 0) {
        fail_camera(error, "the driver has stopped capturing");
    }

    Capture capture{.index = buffer.index,
                    .sequence = buffer.sequence,
                    .damaged = (buffer.flags & V4L2_BUF_FLAG_ERROR) != 0,
                    .bottom_field = buffer.field == V4L2_FIELD_BOTTOM,
                    .timestamp_ns = int64_t{buffer.timestamp.tv_sec} * 1'000'000'000 +
                                    int64_t{buffer.timestamp.tv_usec} * 1000,
                    .data_offsets = {},
                    .bytes_used = {buffer.bytesused}};
    for (size_t i = 0; is_multiplanar() && i < planes.size(); ++i) {
        capture.data_offsets[i] = planes[i].data_offset;
        capture.bytes_used[i] = planes[i].bytesused;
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

} // namespace gpubuf::sources
