// SPDX-License-Identifier: MIT
#include "luma.hpp"

namespace grab {

std::optional<Packing> luma_packing(uint32_t code) {
    using gpubuf::impl::Model;
    const auto pixels = gpubuf::impl::pixel_format_of(code);
    if (!pixels || (pixels->model != Model::grey && pixels->model != Model::yuv)) {
        return std::nullopt;
    }
    return Packing{pixels->component(0).step, pixels->component(0).first, pixels->samples};
}

std::vector<uint32_t> luma_fourccs() {
    std::vector<uint32_t> all;
    gpubuf::impl::for_each_pixel_format([&all](const auto &pixels) {
        if (luma_packing(pixels.fourcc)) {
            all.push_back(pixels.fourcc);
        }
    });
    return all;
}

std::span<const uint8_t> gather_luma(Plane plane, Packing packing, const Format &format,
                                     std::vector<uint8_t> &room) {
    using Stored = gpubuf::impl::Packing;
    const bool bytes = packing.samples.packing == Stored::byte;
    if ((bytes || packing.samples.packing == Stored::word) && plane.pitch == format.row_size()) {
        return {plane.data, format.luma_size()};
    }
    room.resize(format.luma_size());
    const size_t width = format.width;
    const size_t step = packing.step;
    for (size_t y = 0; y < size_t(format.height); ++y) {
        const uint8_t *in = plane.data + y * plane.pitch;
        uint8_t *out = &room[y * format.row_size()];
        for (size_t x = 0; bytes && x < width; ++x) {
            out[x] = in[packing.first + x * step];
        }
        for (size_t x = 0; !bytes && x < width; ++x) {
            const unsigned value =
                packing.samples.read(in, 0, static_cast<unsigned>(packing.first + x * step));
            out[2 * x] = static_cast<uint8_t>(value);
            out[2 * x + 1] = static_cast<uint8_t>(value >> 8);
        }
    }
    return room;
}

} // namespace grab
