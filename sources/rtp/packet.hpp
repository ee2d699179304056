// SPDX-License-Identifier: MIT
// An RTP packet (RFC 3550) of uncompressed video (RFC 4175). It is untrusted input.
#pragma once

#include "common.hpp"

namespace gpubuf::sources::rtp {

using Bytes = std::span<const uint8_t>;

/// What a frame's rows are made of.
struct Raster {
    explicit Raster(const Format &format)
        : height{format.height}, row_size{format.planes[0].pitch},
          group_pixels{format.fourcc == fourcc("RGB3") || format.fourcc == fourcc("BGR3") ? 1U
                                                                                          : 2U},
          group_size{row_size / (format.width / group_pixels)}, is_interlaced{
                                                                    format.video.field_order !=
                                                                    GPUBUF_FIELDS_PROGRESSIVE} {}

    [[nodiscard]] uint32_t size() const noexcept { return height * row_size; }

    [[nodiscard]] uint32_t rows_in(unsigned field) const noexcept {
        return is_interlaced ? (height + 1 - field) / 2 : height;
    }

    uint32_t height;
    uint32_t row_size;
    uint32_t group_pixels; // no packet divides a group
    uint32_t group_size;
    bool is_interlaced;
};

/// Part of one row.
struct Segment {
    uint32_t line;   // as the sender numbers it; less than the frame's height
    uint32_t offset; // in the row's bytes
    Bytes bytes;     // not empty, and inside the row
};

struct Packet {
    bool is_last = false; // of its frame or field
    uint8_t type = 0;
    uint16_t sequence = 0; // ffmpeg and GStreamer leave the payload's 16 more bits 0
    uint32_t timestamp = 0;
    uint32_t ssrc = 0;
    Bytes payload;

    unsigned field = 0;
    std::vector<Segment> segments;

    /// Fills in the first group of members. Returns false if this is no RTP packet.
    bool parse_header(Bytes bytes) noexcept {
        constexpr size_t fixed_size = 12;
        if (bytes.size() < fixed_size || bytes[0] >> 6 != 2) {
            return false;
        }
        size_t start = fixed_size + size_t{4} * (bytes[0] & 0xf); // past the contributing sources
        if (const bool has_extension = (bytes[0] & 0x10) != 0; has_extension) {
            start += 4 + (start + 4 <= bytes.size() ? size_t{4} * half(bytes, start + 2) : 0);
        }
        const size_t padding = (bytes[0] & 0x20) != 0 ? bytes.back() : 0;
        if (start + padding > bytes.size()) {
            return false;
        }
        is_last = bytes[1] >> 7 != 0;
        type = bytes[1] & 0x7f;
        sequence = half(bytes, 2);
        timestamp = uint32_t{half(bytes, 4)} << 16 | half(bytes, 6);
        ssrc = uint32_t{half(bytes, 8)} << 16 | half(bytes, 10);
        payload = bytes.subspan(start, bytes.size() - start - padding);
        return true;
    }

    /// Fills in the others. Returns false unless every segment lies in the packet and in the frame.
    bool parse_payload(const Raster &raster) {
        constexpr size_t first_header = 2;
        constexpr size_t header_size = 6;
        constexpr unsigned low_bits = 0x7fff; // the top one is the field, or "another follows"
        size_t headers_end = first_header;
        do {
            if ((headers_end += header_size) > payload.size()) {
                return false;
            }
        } while (half(payload, headers_end - 2) > low_bits);

        field = half(payload, first_header + 2) >> 15;
        segments.clear();
        Bytes data = payload.subspan(headers_end);
        for (size_t at = first_header; at < headers_end; at += header_size) {
            const uint32_t size = half(payload, at);
            const uint32_t line = half(payload, at + 2) & low_bits;
            const uint32_t pixel = half(payload, at + 4) & low_bits;
            const uint32_t offset = pixel / raster.group_pixels * raster.group_size;
            if (size == 0) {
                continue;
            }
            if (size > data.size() || size % raster.group_size != 0 || line >= raster.height ||
                pixel % raster.group_pixels != 0 || offset + size > raster.row_size ||
                unsigned{half(payload, at + 2)} >> 15 != field) {
                return false;
            }
            segments.push_back({line, offset, data.first(size)});
            data = data.subspan(size);
        }
        return field == 0 || raster.is_interlaced;
    }

private:
    static uint16_t half(Bytes bytes, size_t at) noexcept {
        return static_cast<uint16_t>(bytes[at] << 8 | bytes[at + 1]);
    }
};

} // namespace gpubuf::sources::rtp
