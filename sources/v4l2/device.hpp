// SPDX-License-Identifier: MIT
// A V4L2 capture node and its queue, with the single- and multi-planar forms made alike.
#pragma once

#include "common.hpp"

#include <linux/videodev2.h>

namespace gpubuf::sources {

class V4l2Device {
public:
    /// Where one piece is: `dmabuf` for DMABUF, `host` for USERPTR, and neither for MMAP.
    struct Place {
        int dmabuf;
        void *host;
        uint32_t size;
    };

    /// The part of the node that one piece of an MMAP buffer is mapped from.
    struct Window {
        uint32_t offset;
        uint32_t size;
    };

    struct Capture {
        uint32_t index;
        uint32_t sequence;
        bool damaged;
        bool bottom_field;
        int64_t timestamp_ns;
        std::array<uint32_t, GPUBUF_MAX_PLANES> data_offsets; // by piece
        std::array<uint32_t, GPUBUF_MAX_PLANES> bytes_used;   // likewise, with the offset
    };

    explicit V4l2Device(const std::string &path);

    [[nodiscard]] int fd() const noexcept { return fd_.get(); }

    [[nodiscard]] uint32_t type() const noexcept { return type_; }
    [[nodiscard]] bool is_multiplanar() const noexcept { return V4L2_TYPE_IS_MULTIPLANAR(type_); }

    /// The first returns an errno, and the second throws it, after `what`.
    int attempt(unsigned long request, void *argument) const;
    void call(unsigned long request, void *argument, const char *what) const;

    /// Returns how many the driver grants, or nothing if it lacks that kind of memory. Asking for
    /// none makes it let go of the earlier ones.
    std::optional<uint32_t> request_buffers(v4l2_memory memory, uint32_t count);

    [[nodiscard]] Window window_of(uint32_t index, size_t piece) const;
    void queue(uint32_t index, std::span<const Place> places) const;

    /// Empty if no frame is ready.
    [[nodiscard]] std::optional<Capture> dequeue() const;
    void start() const;
    void stop() const noexcept;

private:
    using Planes = std::array<v4l2_plane, GPUBUF_MAX_PLANES>;

    v4l2_buffer make_buffer(uint32_t index, Planes &planes) const noexcept;

    PrivateFd fd_; // a child's copy would keep the camera busy
    uint32_t type_ = 0;
    v4l2_memory memory_ = V4L2_MEMORY_USERPTR;
};

[[noreturn]] void fail_camera(int error, const std::string &what);

} // namespace gpubuf::sources
