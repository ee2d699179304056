// SPDX-License-Identifier: MIT
#include "ring_format.hpp"

#include "luma.hpp"
#include "text.hpp"
#include "y4m_header.hpp"

namespace grab {
namespace {

constexpr size_t info_size = 3;

bool has_tags(const gpubuf::Format &ring) {
    return std::string_view{ring.metadata}.starts_with(y4m::stream_magic);
}

} // namespace

gpubuf::Format to_ring_format(const Format &format, uint32_t fourcc) {
    auto ring = gpubuf::make_format(fourcc, format.width, format.height);
    ring.frame_size += info_size;
    if (const auto &rate = format.rate; rate && rate->numerator != 0 && rate->denominator != 0) {
        ring.frame_rate.numerator = rate->numerator;
        ring.frame_rate.denominator = rate->denominator;
    }
    y4m::header_without_sampling(format).copy(ring.metadata, sizeof ring.metadata - 1);
    return ring;
}

Format from_ring_format(const gpubuf::Format &ring) {
    const auto packing = luma_packing(ring.fourcc);
    const gpubuf_plane &luma = ring.planes[0];
    if (!packing || ring.plane_count == 0 || luma.channels * luma.channel_size != packing->step) {
        fail("the pixel format {} has no 8-bit luma", quote(fourcc_name(ring.fourcc)));
    }
    if (luma.width > max_side || luma.height > max_side) {
        fail("the frames are {}x{}; each side must be at most {}", luma.width, luma.height,
             max_side);
    }
    Format format = has_tags(ring) ? y4m::parse_header(ring.metadata).format : Format{};
    format.width = static_cast<int>(luma.width);
    format.height = static_cast<int>(luma.height);
    if (ring.frame_rate.denominator != 0) {
        format.rate = Ratio{ring.frame_rate.numerator, ring.frame_rate.denominator};
    }
    return format;
}

size_t picture_size(const gpubuf::Format &ring) {
    const gpubuf_plane &last = ring.planes[ring.plane_count - 1];
    return last.offset + size_t{last.pitch} * last.height;
}

size_t store_info(const FrameInfo &info, const gpubuf::Format &ring, std::span<char> slot) {
    const size_t size = picture_size(ring);
    return size + info.interlace.copy(slot.subspan(size).data(), info_size);
}

FrameInfo load_info(const gpubuf::Frame &frame) {
    const auto bytes = frame.bytes<char>();
    if (!has_tags(frame.format()) || bytes.size() != picture_size(frame.format()) + info_size) {
        return {};
    }
    const std::string tag{bytes.last(info_size).data(), info_size};
    // Another writer's bytes must not break the FRAME line.
    return {y4m::is_frame_interlacing(tag) ? tag : ""};
}

} // namespace grab
