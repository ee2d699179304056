// SPDX-License-Identifier: MIT
// A camera: the thread that runs a source.
#pragma once

#include "base/controls.hpp"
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

    [[nodiscard]] Controls controls() const noexcept { return Controls{source_}; }

private:
    void run(uint64_t frames) noexcept;

    const gpubuf_source source_;
    Ring &ring_;
    const std::string name_;
    const std::string transport_reason_;
    PollableFlag stopping_;
    Thread thread_;
};

} // namespace gpubuf::impl
