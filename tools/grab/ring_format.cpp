// SPDX-License-Identifier: MIT
#include "ring_format.hpp"

#include "luma.hpp"
#include "text.hpp"
#include "y4m_header.hpp"

#include <numeric>

namespace grab {
namespace {

constexpr size_t info_size = 3;

bool has_tags(const gpubuf::Format &ring) {
    return std::string_view{ring.metadata}.starts_with(y4m::stream_magic);
}

gpubuf::FieldOrder field_order_of(std::optional<char> interlace) {
    using enum gpubuf::FieldOrder;
    return interlace == 'p'   ? progressive
           : interlace == 't' ? top_first
           : interlace == 'b' ? bottom_first
                              : unknown;
}

// A frame that is one field is a whole picture of that height.
Format untagged_format(const gpubuf::Video &video) {
    using enum gpubuf::FieldOrder;
    const auto order = video.field_order;
    Format format{.range = video.range,
                  .encoding = video.encoding,
                  .fields_apart =
                      order == sequential_top_first || order == sequential_bottom_first};
    if (order == top_first || order == sequential_top_first) {
        format.interlace = 't';
    } else if (order == bottom_first || order == sequential_bottom_first) {
        format.interlace = 'b';
    } else if (order != unknown) {
        format.interlace = 'p';
    }
    return format;
}

} // namespace

gpubuf::Format to_ring_format(const Format &format, uint32_t fourcc) {
    auto ring = gpubuf::make_format(fourcc, format.width, format.height);
    ring.frame_size += info_size;
    if (const auto &rate = format.rate; rate && rate->numerator != 0 && rate->denominator != 0) {
        ring.frame_rate.numerator = rate->numerator;
        ring.frame_rate.denominator = rate->denominator;
    }
    y4m::header_for_ring(format).copy(ring.metadata, sizeof ring.metadata - 1);
    return gpubuf::with_video(ring,
                              {format.encoding, format.range, field_order_of(format.interlace)});
}

Format from_ring_format(const gpubuf::Format &ring, bool needs_luma) {
    if (!needs_luma && ring.fourcc != 0) {
        return {.width = static_cast<int>(ring.width), .height = static_cast<int>(ring.height)};
    }
    const auto packing = luma_packing(ring.fourcc);
    const auto pixels = gpubuf::impl::pixel_format_of(ring.fourcc);
    const gpubuf_plane &luma = ring.planes[0];
    const bool opaque = pixels && pixels->is_opaque();
    const uint32_t width = opaque ? ring.width : luma.width;
    const uint32_t height = opaque ? std::min(ring.height, luma.height) : luma.height;
    const uint64_t row_size = uint64_t{luma.width} * luma.channels * luma.channel_size;
    if (!packing || ring.plane_count == 0 || width == 0 || height == 0 ||
        (opaque ? row_size < pixels->row_size(width) : row_size != pixels->row_size(width))) {
        fail("the pixel format {} has no luma", quote(fourcc_name(ring.fourcc)));
    }
    if (width > max_side || height > max_side) {
        fail("the frames are {}x{}; each side must be at most {}", width, height, max_side);
    }
    Format format = has_tags(ring) ? y4m::parse_header(ring.metadata).format
                                   : untagged_format(gpubuf::video_of(ring));
    format.width = static_cast<int>(width);
    format.height = static_cast<int>(height);
    if (grey_fourcc(format.bits) != ring.fourcc) {
        format.bits = packing->samples.bits;
    }
    if (const auto [frames, seconds] = ring.frame_rate; seconds != 0) {
        const uint32_t common = has_tags(ring) ? 1 : std::gcd(frames, seconds);
        format.rate = Ratio{frames / common, seconds / common};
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
