// SPDX-License-Identifier: MIT
// A V4L2 camera that writes a ring. One thread queues slots as readers give them back, and another
// publishes them as the driver fills them. With MMAP, the second copies into a free slot instead.
#pragma once

#include "capture/driver_buffers.hpp"
#include "capture/input.hpp"
#include "ring/writer/ring.hpp"

namespace gpubuf::impl {

/// The owner must not use or destroy this in a forked child.
class Camera {
public:
    Camera(const std::string &path, const gpubuf_camera_options &options,
           const gpubuf_memory_options &memory);
    Camera(const Camera &) = delete;
    Camera &operator=(const Camera &) = delete;
    ~Camera();

    void release_in_child() noexcept { ring_.reset(); }

    [[nodiscard]] const ParentOnly<Ring> &ring() const noexcept { return *ring_; }
    [[nodiscard]] const V4l2Device &device() const noexcept { return device_; }
    [[nodiscard]] gpubuf_transport transport() const noexcept { return transport_; }
    [[nodiscard]] const std::string &transport_reason() const noexcept { return transport_reason_; }

private:
    Camera(const std::string &path, const gpubuf_camera_options &options);

    [[nodiscard]] Writer &writer() const noexcept { return *(*ring()).writer(); }
    void choose_transport(const gpubuf_camera_options &options,
                          const gpubuf_memory_options &memory);
    void prepare_dmabuf(uint32_t slot_count, gpubuf_memory_options memory);
    void prepare(gpubuf_transport transport, uint32_t slot_count,
                 const gpubuf_memory_options &memory);
    void queue(size_t slot);
    void sync(size_t slot, uint64_t stage) const;
    void feed();
    void collect();
    std::optional<size_t> take_slot(const V4l2Device::Capture &capture);
    Thread run(const char *name, void (Camera::*loop)());

    const std::string path_;
    std::optional<ParentOnly<Ring>> ring_; // before the device, so that it outlasts the capture
    V4l2Device device_;
    const CameraSettings original_;
    const bool restores_;
    const CameraLayout layout_;
    const gpubuf_ring_options ring_options_;
    std::optional<CameraInput> input_;
    gpubuf_transport transport_ = GPUBUF_TRANSPORT_AUTO;
    std::string transport_reason_;
    std::vector<PrivateFd> dmabufs_; // by slot, then by piece
    std::optional<DriverBuffers> driver_buffers_;
    std::atomic<size_t> queued_ = 0;
    PollableFlag stopping_;
    Thread feeder_;
    Thread collector_;
};

} // namespace gpubuf::impl
