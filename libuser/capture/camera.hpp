// SPDX-License-Identifier: MIT
// A V4L2 camera that writes a ring. One thread queues slots as readers give them back, and another
// publishes them as the driver fills them.
#pragma once

#include "capture/layout.hpp"
#include "ring/ring.hpp"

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
    [[nodiscard]] gpubuf_transport transport() const noexcept { return transport_; }

private:
    Camera(const std::string &path, const gpubuf_camera_options &options);

    [[nodiscard]] Writer &writer() const noexcept { return *(*ring()).writer(); }
    void choose_transport(const gpubuf_camera_options &options,
                          const gpubuf_memory_options &memory);
    void prepare(gpubuf_transport transport, uint32_t slot_count,
                 const gpubuf_memory_options &memory);
    void queue(size_t slot);
    void feed();
    void collect();
    Thread run(const char *name, void (Camera::*loop)());

    const std::string path_;
    std::optional<ParentOnly<Ring>> ring_; // before the device, so that it outlasts the capture
    V4l2Device device_;
    const CameraLayout layout_;
    const gpubuf_ring_options ring_options_;
    gpubuf_transport transport_ = GPUBUF_TRANSPORT_AUTO;
    std::vector<PrivateFd> dmabufs_; // by slot, then by piece
    std::atomic<size_t> queued_ = 0;
    PollableFlag stopping_;
    Thread feeder_;
    Thread collector_;
};

} // namespace gpubuf::impl
