// SPDX-License-Identifier: MIT
// A V4L2 camera that captures straight into a ring. Include <gpubuf/gpubuf.hpp>.
#pragma once

#include <gpubuf/cxx/ring.hpp>

namespace gpubuf {

enum class Transport {
    automatic = GPUBUF_TRANSPORT_AUTO,
    dmabuf = GPUBUF_TRANSPORT_DMABUF,
    userptr = GPUBUF_TRANSPORT_USERPTR,
    mmap = GPUBUF_TRANSPORT_MMAP,
};

using CameraControl = gpubuf_control;

/// See gpubuf_camera_options.
struct CameraOptions {
    uint32_t width = 0;
    uint32_t height = 0;
    uint32_t fourcc = 0;
    Fraction frame_rate{};
    uint32_t slots = 0;
    int gpu = no_gpu; // short for memory.gpu
    Transport transport = Transport::automatic;
    MemoryOptions memory{};
    std::chrono::nanoseconds stall_timeout{0};
    uint32_t pitch = 0;
    bool restore = false; // GPUBUF_CAMERA_RESTORE
};

/// Captures from construction to destruction. It can be read and shared like any other ring.
class Camera
    : public detail::Owning<RingView, gpubuf_camera, gpubuf_camera_destroy, gpubuf_camera_ring> {
public:
    explicit Camera(const std::string &path, const CameraOptions &options = {})
        : Owning{create(path, options)} {}

    [[nodiscard]] Transport transport() const noexcept {
        return static_cast<Transport>(gpubuf_camera_transport(handle()));
    }

    [[nodiscard]] std::string transport_reason() const {
        return gpubuf_camera_transport_reason(handle());
    }

    [[nodiscard]] std::vector<CameraControl> controls() const {
        std::vector<CameraControl> all;
        CameraControl control{};
        control.struct_size = sizeof control;
        while (detail::check(gpubuf_camera_next_control(handle(), &control)), control.id != 0) {
            all.push_back(control);
        }
        return all;
    }

    /// See gpubuf_camera_get_control.
    [[nodiscard]] int64_t get_control(const std::string &name) const {
        return detail::get<int64_t>(gpubuf_camera_get_control, handle(), name.c_str());
    }

    void set_control(const std::string &name, int64_t value) {
        detail::check(gpubuf_camera_set_control(handle(), name.c_str(), value));
    }

    using Owning::handle;

private:
    static gpubuf_camera *create(const std::string &path, const CameraOptions &options) {
        gpubuf_camera_options c = GPUBUF_CAMERA_OPTIONS_INIT;
        c.width = options.width;
        c.height = options.height;
        c.fourcc = options.fourcc;
        c.frame_rate = options.frame_rate;
        c.slot_count = options.slots;
        c.stall_timeout_ns = options.stall_timeout.count();
        c.pitch = options.pitch;
        c.flags = options.restore ? GPUBUF_CAMERA_RESTORE : 0;
        c.transport = static_cast<int32_t>(options.transport);
        gpubuf_memory_options memory = detail::to_c(options.memory);
        memory.gpu = options.gpu != no_gpu ? options.gpu : memory.gpu;
        return detail::get<gpubuf_camera *>(gpubuf_camera_create, path.c_str(), &c, &memory);
    }

    detail::EndOnException end_on_exception_{gpubuf_camera_ring(handle())};
};

} // namespace gpubuf
