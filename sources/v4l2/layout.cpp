// SPDX-License-Identifier: MIT
#include "v4l2/layout.hpp"

namespace gpubuf::sources {
namespace {

// Rows of bytes, for pixels that are packed or not known. A compressed format has no pitch.
gpubuf_format as_bytes(const CameraMode &mode) {
    gpubuf_format format{};
    format.fourcc = mode.fourcc;
    format.width = mode.width;
    format.height = mode.height;
    for (const auto [size, pitch] : mode.pieces) {
        if (pitch != 0) {
            format.planes[format.plane_count++] = {0, pitch, size / pitch, pitch, 1, 1};
        }
    }
    return format;
}

// At an odd size, some drivers round the chroma's rows or pitch down. Only the frame's size tells.
void round_chroma_to_fit(gpubuf_format &format, const PixelLayout &pixels, uint64_t size) {
    const gpubuf_format rounded_up = format;
    const gpubuf_plane luma = format.planes[0];
    for (int attempt = 1; attempt <= 3 && format.frame_size > size; ++attempt) {
        format = rounded_up;
        format.frame_size = uint64_t{luma.pitch} * luma.height;
        for (gpubuf_plane &plane : std::span{format.planes, format.plane_count}.subspan(1)) {
            plane.offset = format.frame_size;
            if ((attempt & 1) != 0) {
                plane.pitch = luma.pitch * plane.channels >> pixels.x_shift;
            }
            if ((attempt & 2) != 0) {
                plane.height = luma.height >> pixels.y_shift;
            }
            format.frame_size += uint64_t{plane.pitch} * plane.height;
        }
    }
}

// Nothing if the pixels are not known, or the driver's sizes cannot hold them.
std::optional<gpubuf_format> as_pixels(const CameraMode &mode) {
    const auto pixels = pixel_layout_of(mode.fourcc);
    const auto &pieces = mode.pieces;
    if (!pixels || pixels->is_opaque() ||
        (pieces.size() != 1 && std::ssize(pieces) != pixels->plane_count()) ||
        (pieces[0].pitch != 0 && pieces[0].pitch < pixels->row_size(mode.width))) {
        return std::nullopt;
    }
    gpubuf_format format = make_format(mode.fourcc, mode.width, mode.height, pieces[0].pitch);
    if (pieces.size() == 1) {
        round_chroma_to_fit(format, *pixels, pieces[0].size);
    }
    for (size_t i = 0; i < format.plane_count; ++i) {
        gpubuf_plane &plane = format.planes[i];
        const auto [size, pitch] = pieces[pieces.size() > 1 ? i : 0];
        if (pieces.size() > 1 && pitch != 0) {
            plane.offset = 0;
            plane.pitch = pitch;
            plane.height = i != 0 ? std::min(plane.height, size / pitch) : plane.height;
        }
        plane.width = std::min(plane.width, plane.pitch / plane.channels / plane.channel_size);
        if (!fits(plane, size)) {
            return std::nullopt;
        }
    }
    return format;
}

} // namespace

CameraLayout::CameraLayout(const CameraMode &mode)
    : format_{as_pixels(mode).value_or(as_bytes(mode))} {
    const auto page = static_cast<size_t>(getpagesize());
    size_t offset = 0;
    for (size_t i = 0; i < mode.pieces.size(); ++i) {
        format_.planes[i].offset = offset;
        extents_.push_back({offset, (mode.pieces[i].size + page - 1) / page * page});
        format_.frame_size = offset + mode.pieces[i].size;
        offset += extents_.back().size;
    }
    format_.frame_rate = mode.rate;
    format_.video = mode.video;
}

PublishOptions CameraLayout::describe(const V4l2Device::Capture &capture) const noexcept {
    const auto end_of = [&](size_t piece) {
        return std::min<uint64_t>(extents_[piece].offset + capture.bytes_used[piece],
                                  format_.frame_size);
    };
    bool damaged = capture.damaged || capture.bytes_used[extents_.size() - 1] == 0;
    std::array<uint32_t, GPUBUF_MAX_PLANES> shifts{};
    for (size_t i = 0; i < format_.plane_count; ++i) {
        const size_t piece = extents_.size() > 1 ? i : 0;
        gpubuf_plane moved = format_.planes[i];
        moved.offset += capture.data_offsets[piece];
        shifts[i] = fits(moved, format_.frame_size) ? capture.data_offsets[piece] : 0;
        damaged |= !fits(moved, end_of(piece));
    }
    const uint64_t used = end_of(extents_.size() - 1);
    return {.timestamp_ns = capture.timestamp_ns,
            .bytes_used = used,
            .damaged = damaged,
            .bottom_field =
                capture.bottom_field && format_.video.field_order == GPUBUF_FIELDS_ALTERNATE,
            .plane_shifts = shifts};
}

} // namespace gpubuf::sources
