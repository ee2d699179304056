// SPDX-License-Identifier: MIT
#include "capture/layout.hpp"

#include "format/format.hpp"

namespace gpubuf::impl {
namespace {

// Rows of bytes, for pixels that the library does not know. A compressed format has no pitch.
gpubuf_format as_bytes(const V4l2Device::Mode &mode) {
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

} // namespace

CameraLayout::CameraLayout(const V4l2Device::Mode &mode) : format_{as_bytes(mode)} {
    const auto &pieces = mode.pieces;
    const auto known = lay_out(mode.fourcc, mode.width, mode.height, pieces.front().pitch);
    if (known && (pieces.size() == 1 || pieces.size() == known->plane_count)) {
        format_ = *known;
    }

    size_t offset = 0;
    for (size_t i = 0; i < pieces.size(); ++i) {
        if (pieces.size() > 1) { // each plane is a piece, with a pitch of its own
            format_.planes[i].offset = offset;
            format_.planes[i].pitch = pieces[i].pitch;
        }
        extents_.push_back({offset, round_up(pieces[i].size, page_size())});
        format_.frame_size = offset + pieces[i].size;
        offset += extents_.back().size;
    }
    format_.frame_rate.numerator = mode.interval.denominator;
    format_.frame_rate.denominator = mode.interval.numerator;
}

Writer::PlaneShifts CameraLayout::describe(const V4l2Device::Capture &capture,
                                           gpubuf_publish_options &options) const noexcept {
    bool damaged = capture.damaged || capture.last_piece_used == 0;
    Writer::PlaneShifts shifts{};
    for (size_t i = 0; i < format_.plane_count; ++i) {
        gpubuf_plane moved = format_.planes[i];
        moved.offset += shifts[i] = capture.data_offsets[extents_.size() > 1 ? i : 0];
        if (!fits(moved, format_.frame_size)) {
            shifts[i] = 0;
            damaged = true;
        }
    }
    options.timestamp_ns = capture.timestamp_ns;
    options.bytes_used =
        std::min<uint64_t>(extents_.back().offset + capture.last_piece_used, format_.frame_size);
    options.flags =
        (damaged ? GPUBUF_FRAME_DAMAGED : 0) | (options.bytes_used == 0 ? GPUBUF_PUBLISH_EMPTY : 0);
    return shifts;
}

} // namespace gpubuf::impl
