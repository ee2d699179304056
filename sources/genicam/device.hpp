// SPDX-License-Identifier: MIT
// A GenICam camera, by either way of reaching one. Both have Aravis's engine for their features.
#pragma once

#include "genicam/aravis.hpp"

namespace gpubuf::sources::genicam {

/// A slot that the camera has finished with.
struct Filled {
    size_t slot = 0;
    bool is_complete = false;
    bool is_image = true;             // and not a container, a file, or compressed
    std::optional<uint64_t> number{}; // the frame's
    uint64_t clock_ns = 0;            // the camera's
    int64_t timestamp_ns = 0;         // on CLOCK_MONOTONIC
    uint64_t size = 0;

    // What the frame says of itself. 0 if it does not.
    uint64_t width = 0;
    uint64_t height = 0;
    uint64_t pixel_format = 0;
    uint64_t row_padding = 0;
    uint64_t image_offset = 0;
};

class Device {
public:
    Device() = default;
    Device(const Device &) = delete;
    Device &operator=(const Device &) = delete;
    virtual ~Device() = default;

    /// An ArvDevice.
    [[nodiscard]] virtual Object *features() const = 0;

    /// The bytes of a frame, where the camera's PayloadSize does not give them.
    virtual std::optional<uint64_t> payload_size() = 0;

    /// Readies the host's side for frames in these slots. Returns a warning, or "".
    virtual std::string open_stream(std::span<const SlotView> slots) = 0;

    /// After the first slots have been queued.
    virtual void start_stream() {}

    /// When this returns, nothing writes the slots.
    virtual void close_stream() noexcept = 0;

    virtual void queue(size_t slot) = 0;
    virtual std::optional<Filled> take(std::chrono::milliseconds timeout) = 0;

    /// Whether it has noticed that the camera is gone, or is no longer this process's.
    [[nodiscard]] virtual bool is_lost() const noexcept = 0;
};

/// For "genicam:" and for "gentl:", without that.
std::unique_ptr<Device> open_by_aravis(const std::string &id);
std::unique_ptr<Device> open_by_gentl(const std::string &name);

std::vector<FoundCamera> find_by_aravis();
std::vector<FoundCamera> find_by_gentl();

/// For an error.
inline std::string list_of(const std::vector<FoundCamera> &cameras) {
    std::string text;
    for (const FoundCamera &camera : cameras) {
        text += concat(text.empty() ? "" : ", ", quote(camera.source));
    }
    return text;
}

} // namespace gpubuf::sources::genicam
