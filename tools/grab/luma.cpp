// SPDX-License-Identifier: MIT
#include "luma.hpp"

#include "text.hpp"

namespace grab {

bool has_luma(uint32_t fourcc) {
    const gpubuf::PixelFormat *pixels = gpubuf::find_pixel_format(fourcc);
    return pixels != nullptr &&
           (pixels->model == GPUBUF_MODEL_GREY || pixels->model == GPUBUF_MODEL_YUV);
}

std::string_view y4m_tag(const gpubuf::Format &format, char letter) {
    const std::string_view header{format.metadata};
    const size_t at = header.find(std::string{' ', letter});
    return header.starts_with("YUV4MPEG2 ") && at != header.npos
               ? header.substr(at + 2, header.find(' ', at + 2) - at - 2)
               : "";
}

Luma luma_in(const gpubuf::Format &format, const Options &options) {
    if (!options.needs_luma() && format.fourcc != 0) {
        return {static_cast<int>(format.width), static_cast<int>(format.height)};
    }
    const auto pixels = gpubuf::impl::pixel_layout_of(format.fourcc);
    const gpubuf_plane &plane = format.planes[0];
    const bool opaque = pixels && pixels->is_opaque();
    const uint32_t width = opaque ? format.width : plane.width;
    const uint32_t height = opaque ? std::min(format.height, plane.height) : plane.height;
    const uint64_t row_size = uint64_t{plane.width} * plane.channels * plane.channel_size;
    if (!has_luma(format.fourcc) || format.plane_count == 0 || width == 0 || height == 0 ||
        (opaque ? row_size < pixels->row_size(width) : row_size != pixels->row_size(width))) {
        fail("{}: the pixel format {} has no luma", quote(options.source),
             quote(fourcc_name(format.fourcc)));
    }
    if (width > max_side || height > max_side) {
        fail("{}: the frames are {}x{}; each side must be at most {}", quote(options.source), width,
             height, max_side);
    }
    // Y16 also holds the depths that V4L2 has no code for.
    const std::string_view sampling = y4m_tag(format, 'C');
    const bool is_tagged = format.fourcc == gpubuf::fourcc("Y16 ") && sampling.starts_with("mono");
    const auto bits =
        parse_number(is_tagged ? sampling.substr(4) : "", 9, 16).value_or(pixels->bits);
    gpubuf::impl::Samples samples = pixels->samples;
    if (is_tagged &&
        std::string_view{format.metadata}.find(" XWIDENED") != std::string_view::npos) {
        samples = {gpubuf::impl::Packing::high_word, int(bits)};
    }
    return {
        int(width), int(height), int(bits), pixels->component(0).step, pixels->component(0).first,
        samples};
}

std::span<const uint8_t> Luma::gather(Plane plane, std::vector<uint8_t> &room) const {
    using Stored = gpubuf::impl::Packing;
    const bool bytes = samples.packing == Stored::byte;
    if ((bytes || samples.packing == Stored::word) && plane.pitch == row_size()) {
        return {plane.data, size()};
    }
    room.resize(size());
    for (size_t y = 0; y < size_t(height); ++y) {
        const uint8_t *in = plane.row(y);
        uint8_t *out = &room[y * row_size()];
        for (size_t x = 0; bytes && x < size_t(width); ++x) {
            out[x] = in[first + x * step];
        }
        for (size_t x = 0; !bytes && x < size_t(width); ++x) {
            const unsigned value = samples.read(in, 0, static_cast<unsigned>(first + x * step));
            out[2 * x] = static_cast<uint8_t>(value);
            out[2 * x + 1] = static_cast<uint8_t>(value >> 8);
        }
    }
    return room;
}

} // namespace grab
