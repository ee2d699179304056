// SPDX-License-Identifier: MIT
// A camera: the thread that runs a source, and the source's controls by name.
#pragma once

#include "os/socket.hpp"
#include "os/thread.hpp"
#include "ring/writer/ring.hpp"

namespace gpubuf::impl {

/// The owner must not use or destroy this in a forked child.
class Camera {
public:
    /// `ring` is the source's. If this throws, the caller still owns the source.
    Camera(const gpubuf_source &source, Ring &ring, const gpubuf_camera_options &options);
    Camera(const Camera &) = delete;
    Camera &operator=(const Camera &) = delete;
    ~Camera();

    void release_in_child() noexcept { ring_.release_in_child(); }

    [[nodiscard]] const gpubuf_source &source() const noexcept { return source_; }
    [[nodiscard]] const std::string &transport_reason() const noexcept { return transport_reason_; }

    /// For after the ring has ended.
    void stop() noexcept { stopping_.raise(); }

    /// All zeros after the last one.
    [[nodiscard]] gpubuf_control control_after(uint32_t id) const;

    /// In the control's own type, unless another is asked for.
    [[nodiscard]] gpubuf_value get(std::string_view name, std::optional<int> type = {}) const;
    void set(std::string_view name, const gpubuf_value &value) const;

private:
    void run(uint64_t frames) noexcept;
    [[nodiscard]] gpubuf_control find(std::string_view name) const;

    const gpubuf_source source_;
    Ring &ring_;
    const std::string name_;
    const std::string transport_reason_;
    PollableFlag stopping_;
    Thread thread_;
};

} // namespace gpubuf::impl
