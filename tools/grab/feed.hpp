// SPDX-License-Identifier: MIT
// A ring as the filter sees it, whether a file, a camera or another process writes it.
#pragma once

#include "options.hpp"
#include "source.hpp"

#include <gpubuf/gpubuf.hpp>

#include <algorithm>
#include <memory>
#include <optional>

namespace grab {

inline constexpr size_t max_slots = 8;

/// Four keep every stage busy. More absorb jitter, where frames are small enough to afford them.
inline size_t slots_for(size_t frame_size) {
    constexpr size_t budget = size_t{64} << 20;
    return std::clamp<size_t>(budget / frame_size, 4, max_slots);
}

inline gpubuf::MemoryOptions memory_options(const Options &options, int gpu) {
    return {.gpu = gpu, .backend = options.backend, .label = "gpubuf-grab"};
}

inline gpubuf::ReaderOptions reader_options(const Options &options, int gpu) {
    return {.gpu = gpu,
            .early = options.band_rows.has_value(),
            .name = options.name,
            .wait = options.wait_for_writer,
            .reconnect = options.reconnect,
            .reconnect_after_end = options.reconnect_after_end};
}

/// Must outlive its frames.
class Feed {
public:
    Feed() = default;
    Feed(const Feed &) = delete;
    Feed &operator=(const Feed &) = delete;
    virtual ~Feed() = default;

    /// These three are for before start().
    [[nodiscard]] virtual const gpubuf::Format &format() const = 0;
    [[nodiscard]] virtual gpubuf::BufferInfo memory() const = 0;
    virtual void share() {}

    /// Waits for the readers that the options ask for, or for a stop, and lets the frames flow.
    virtual void start() {}

    /// Waits. Empty at the end, or soon after a stop.
    virtual std::optional<gpubuf::Frame> next() = 0;

    /// Cancels the waits for the rows of frames that are still arriving.
    virtual void cancel() = 0;

    [[nodiscard]] virtual gpubuf::ReaderStats stats() const = 0;

    /// Empty unless the source is a camera.
    [[nodiscard]] virtual std::optional<Transport> transport() const { return {}; }
};

/// Each registers the frames with `gpu`, unless that is gpubuf::no_gpu.
std::unique_ptr<Feed> make_source_feed(const Options &options, Source &source, int gpu);
std::unique_ptr<Feed> make_camera_feed(const Options &options, int gpu);
std::unique_ptr<Feed> make_socket_feed(const Options &options, int gpu);

} // namespace grab
