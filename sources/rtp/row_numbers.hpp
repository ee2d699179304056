// SPDX-License-Identifier: MIT
// Where a segment belongs in a slot, which has the first field's rows and then the second's.
#pragma once

#include "rtp/packet.hpp"

namespace gpubuf::sources::rtp {

/// ST 2110-20 and ffmpeg number each field's rows from 0. GStreamer numbers the frame's, so that
/// one field has the even numbers. Nothing announces which, so this learns it from the packets.
class RowNumbers {
public:
    explicit RowNumbers(const Raster &raster) noexcept : raster_{raster} {}

    /// Returns whether the packet shows that the rows were misread until now.
    bool learn(const Packet &packet) noexcept {
        const bool was_in_frame = are_in_frame_;
        bool follows = packet.sequence == static_cast<uint16_t>(last_sequence_ + 1);
        for (size_t i = 0; raster_.is_interlaced && i < packet.segments.size(); ++i) {
            const uint32_t line = packet.segments[i].line;
            if (line % 2 != packet.field) {
                are_in_frame_ = false;
            } else if (line >= raster_.rows_in(packet.field) ||
                       (follows && line == last_line_ + 2)) {
                are_in_frame_ = true;
            }
            last_line_ = line;
            follows = true;
        }
        last_sequence_ = packet.sequence;
        return are_in_frame_ != was_in_frame;
    }

    /// Of its first byte, or nothing if the field has no such row.
    [[nodiscard]] std::optional<uint32_t> place(const Segment &segment,
                                                unsigned field) const noexcept {
        const uint32_t row = are_in_frame_ ? segment.line / 2 : segment.line;
        if (row >= raster_.rows_in(field) || (are_in_frame_ && segment.line % 2 != field)) {
            return std::nullopt;
        }
        return (field * raster_.rows_in(0) + row) * raster_.row_size + segment.offset;
    }

private:
    Raster raster_;
    bool are_in_frame_ = false;
    uint16_t last_sequence_ = 0;
    uint32_t last_line_ = max_side;
};

} // namespace gpubuf::sources::rtp
