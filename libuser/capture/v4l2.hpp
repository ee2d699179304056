// SPDX-License-Identifier: MIT
// A V4L2 capture node, with its single- and multi-planar forms made alike.
#pragma once

#include "os/private_fd.hpp"

#include <gpubuf/gpubuf.h>

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <linux/videodev2.h>

namespace gpubuf::impl {

class V4l2Device {
public:
    /// One of the separate pieces of memory that the driver wants for a frame.
    struct Piece {
        uint32_t size;
        uint32_t pitch;
    };

    struct Mode {
        uint32_t fourcc;
        uint32_t width;
        uint32_t height;
        v4l2_fract interval; // 0/0 if unknown
        std::vector<Piece> pieces;
    };

    /// Where one piece is: `dmabuf` for DMABUF, `host` for USERPTR.
    struct Place {
        int dmabuf;
        void *host;
        uint32_t size;
    };

    struct Capture {
        uint32_t index;
        uint32_t sequence;
        bool damaged;
        int64_t timestamp_ns;
        std::array<uint32_t, GPUBUF_MAX_PLANES> data_offsets; // by piece
        uint32_t last_piece_used;
    };

    explicit V4l2Device(const std::string &path);

    [[nodiscard]] int fd() const noexcept { return fd_.get(); }

    Mode configure(const gpubuf_camera_options &options);

    /// Returns how many the driver grants, or nothing if it lacks that kind of memory. Asking for
    /// none makes it let go of the earlier ones.
    std::optional<uint32_t> request_buffers(v4l2_memory memory, uint32_t count);

    void queue(uint32_t index, std::span<const Place> places) const;

    /// Empty if no frame is ready.
    [[nodiscard]] std::optional<Capture> dequeue() const;
    void start() const;
    void stop() const noexcept;

private:
    [[nodiscard]] bool is_multiplanar() const noexcept { return V4L2_TYPE_IS_MULTIPLANAR(type_); }
    void call(unsigned long request, void *argument, const char *what) const;
    v4l2_fract set_rate(gpubuf_fraction frame_rate);

    PrivateFd fd_; // a child's copy would keep the camera busy
    uint32_t type_ = 0;
    v4l2_memory memory_ = V4L2_MEMORY_USERPTR;
    uint32_t piece_count_ = 1;
};

} // namespace gpubuf::impl
