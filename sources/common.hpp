// SPDX-License-Identifier: MIT
// What the sources share.
#pragma once

#include "open.hpp"

#include <controls.hpp>
#include <new_fd.hpp>
#include <pixel_formats.hpp>
#include <private_fd.hpp>

#include <charconv>

namespace gpubuf::sources {

using namespace impl;

inline constexpr uint32_t usual_slots = 8;
inline constexpr uint32_t max_side = 16384; // of a file's, a stream's or the pattern's pictures

inline bool has_controls(const Request &request) noexcept {
    return request.controls != nullptr && *request.controls != nullptr;
}

/// The source need not have its ring yet.
inline void apply_controls(Source &source, const Request &request) {
    const Controls controls{detail::to_c(source, nullptr)};
    for (const char *const *next = request.controls; next != nullptr && *next != nullptr; ++next) {
        controls.apply(*next);
    }
}

inline RingOptions ring_options(const Request &request, bool live, size_t meta_size = 0) {
    return {.meta_size = meta_size,
            .stall_timeout = std::chrono::nanoseconds{request.stall_timeout_ns},
            .live = live};
}

/// For a source whose one format the CPU writes. Unless it is live, four slots keep every stage
/// busy, and more only absorb jitter where frames are small enough to afford them.
inline Ring ring_for(const Format &format, const Request &request, bool live,
                     size_t meta_size = 0) {
    const auto differs = [](uint32_t wanted, uint32_t given) {
        return wanted != 0 && wanted != given;
    };
    if (differs(request.width, format.width) || differs(request.height, format.height) ||
        differs(request.fourcc, format.fourcc) || differs(request.pitch, format.planes[0].pitch)) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "it gives only ", to_string(format), ", with a pitch of ",
             format.planes[0].pitch);
    }
    if (request.transport != GPUBUF_TRANSPORT_AUTO) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "only a V4L2 camera has a transport");
    }
    if (has_controls(request)) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "it has no controls to set");
    }
    constexpr uint64_t budget = 64 << 20;
    const uint64_t slots =
        std::clamp<uint64_t>(budget / format.frame_size, live ? usual_slots : 4, usual_slots);
    return {format, request.slots != 0 ? request.slots : static_cast<size_t>(slots), request.memory,
            ring_options(request, live, meta_size)};
}

/// For YUV whose source names no matrix. It is mpv's guess.
inline gpubuf_encoding usual_encoding(const Format &format) noexcept {
    return format.width >= 1280 || format.height > 576 ? GPUBUF_ENCODING_BT709
                                                       : GPUBUF_ENCODING_BT601;
}

inline constexpr size_t ample_socket_buffer = 8 << 20; // over 6 ms at 10 Gb/s

inline size_t socket_buffer_for(uint64_t frame_size) noexcept {
    return static_cast<size_t>(std::clamp<uint64_t>(2 * frame_size, ample_socket_buffer, 1 << 29));
}

inline bool is_too_small(size_t socket_buffer, uint64_t frame_size) noexcept {
    return socket_buffer < std::min<uint64_t>(frame_size, ample_socket_buffer);
}

inline std::string socket_buffer_advice(size_t limit, uint64_t frame_size) {
    return concat("net.core.rmem_max is ", limit,
                  ", so packets may be lost; run sudo sysctl net.core.rmem_max=",
                  socket_buffer_for(frame_size));
}

inline int64_t now_ns() noexcept {
    return std::chrono::nanoseconds{std::chrono::steady_clock::now().time_since_epoch()}.count();
}

/// Empty unless `text` is nothing but decimal digits, with a value from `low` to `high`.
inline std::optional<uint32_t> parse_number(std::string_view text, uint32_t low, uint32_t high) {
    uint32_t value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    const bool sound = error == std::errc{} && end == text.end() && value >= low && value <= high;
    return sound ? std::optional{value} : std::nullopt;
}

} // namespace gpubuf::sources
