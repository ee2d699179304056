// SPDX-License-Identifier: MIT
#include "recording/stored_format.hpp"

#include <pixel_formats.hpp>

#include <algorithm>
#include <bit>
#include <sstream>
#include <vector>

namespace gpubuf::recording {
namespace {

using Numbers = std::vector<uint64_t>;

void put(Channel &channel, const std::string &key, const Numbers &numbers) {
    std::string &text = channel.metadata[key];
    for (const uint64_t number : numbers) {
        text += concat(text.empty() ? "" : " ", number);
    }
}

// The numbers of one value, taken in turn.
class Value {
public:
    Value(const Channel &channel, const std::string &key) : key_{key} {
        if (const auto found = channel.metadata.find(key); found != channel.metadata.end()) {
            words_.str(found->second);
        }
    }

    [[nodiscard]] bool has_more() { return !(words_ >> std::ws).eof(); }

    template <class T> T next(uint64_t most = std::numeric_limits<T>::max()) {
        uint64_t number = 0;
        if (!(words_ >> number) || number > most) {
            throw Malformed{"has a number in ", key_, " that is missing, or above ", most};
        }
        return static_cast<T>(number);
    }

private:
    std::string key_;
    std::istringstream words_;
};

gpubuf::Format layout_of(const Channel &channel) {
    gpubuf::Format format{};
    Value whole{channel, "gpubuf.format"};
    format.fourcc = whole.next<uint32_t>();
    format.width = whole.next<uint32_t>();
    format.height = whole.next<uint32_t>();
    format.frame_size = whole.next<uint64_t>(max_frame_size);

    for (Value planes{channel, "gpubuf.planes"};
         planes.has_more() && format.plane_count < GPUBUF_MAX_PLANES;) {
        format.planes[format.plane_count++] = {planes.next<uint64_t>(), planes.next<uint32_t>(),
                                               planes.next<uint32_t>(), planes.next<uint32_t>(),
                                               planes.next<uint16_t>(), planes.next<uint16_t>()};
    }
    if (Value video{channel, "gpubuf.video"}; video.has_more()) {
        format = gpubuf::with_video(format, {gpubuf::Encoding{video.next<int>()},
                                             gpubuf::Range{video.next<int>()},
                                             gpubuf::FieldOrder{video.next<int>()}});
    }
    return format;
}

// A tensor's slot may be larger than the tensor.
gpubuf::Format tensor_in(Value tensor, uint64_t frame_size) {
    const gpubuf::DType dtype{tensor.next<int>()};
    Numbers shape;
    while (tensor.has_more()) {
        shape.push_back(tensor.next<uint64_t>(max_frame_size));
    }
    gpubuf::Format format = gpubuf::tensor_format(shape, dtype);
    format.frame_size = frame_size;
    return format;
}

} // namespace

// The format's own metadata is stored as numbers too, since it need not be UTF-8.
void store_format(const gpubuf::Format &format, Channel &channel) {
    const std::string_view metadata{format.metadata};
    const std::vector<unsigned char> letters{metadata.begin(), metadata.end()};
    put(channel, "gpubuf.metadata", {letters.begin(), letters.end()});
    put(channel, "gpubuf.format", {format.fourcc, format.width, format.height, format.frame_size});
    put(channel, "gpubuf.frame_rate", {format.frame_rate.numerator, format.frame_rate.denominator});

    if (auto tensor = gpubuf::tensor_of(format)) {
        tensor->shape.insert(tensor->shape.begin(), static_cast<uint64_t>(tensor->dtype));
        return put(channel, "gpubuf.tensor", tensor->shape);
    }
    Numbers planes;
    for (const gpubuf_plane &plane : std::span{format.planes, format.plane_count}) {
        planes.insert(planes.end(), {plane.offset, plane.width, plane.height, plane.pitch,
                                     plane.channels, plane.channel_size});
    }
    const auto [encoding, range, field_order] = format.video;
    put(channel, "gpubuf.planes", planes);
    put(channel, "gpubuf.video", {uint64_t(encoding), uint64_t(range), uint64_t(field_order)});
}

std::optional<gpubuf::Format> stored_format(const Channel &channel) try {
    Value rate{channel, "gpubuf.frame_rate"};
    if (!rate.has_more()) {
        return std::nullopt;
    }
    gpubuf::Format format = layout_of(channel);
    if (Value tensor{channel, "gpubuf.tensor"}; tensor.has_more()) {
        format = tensor_in(std::move(tensor), format.frame_size);
    }
    format.frame_rate = {rate.next<uint32_t>(), rate.next<uint32_t>()};
    Value letters{channel, "gpubuf.metadata"};
    for (size_t i = 0; letters.has_more() && i + 1 < sizeof format.metadata; ++i) {
        format.metadata[i] = static_cast<char>(letters.next<unsigned char>());
    }
    for (const gpubuf_plane &plane : std::span{format.planes, format.plane_count}) {
        if (!fits(plane, format.frame_size) || std::popcount(plane.channel_size) != 1 ||
            plane.channel_size > 8) {
            throw Malformed{"has a bad format: a plane does not fit its frame"};
        }
    }
    return format;
} catch (const gpubuf::Error &error) {
    throw Malformed{"has a bad format: ", error.what()};
}

} // namespace gpubuf::recording
