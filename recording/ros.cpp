// SPDX-License-Identifier: MIT
#include "recording/ros.hpp"

#include <algorithm>
#include <filesystem>
#include <locale>

namespace gpubuf::recording::ros {
namespace {

constexpr int64_t second_ns = 1'000'000'000;

// OpenCV's types, such as 32FC1 for depth, and the colour ones that V4L2 has no code for.
gpubuf::Format tensor_for(const Image &image) {
    using enum gpubuf::DType;
    constexpr std::pair<std::string_view, gpubuf::DType> types[] = {
        {"8UC", uint8},  {"8SC", int8},     {"16UC", uint16}, {"16SC", int16},
        {"32SC", int32}, {"32FC", float32}, {"64FC", float64}};
    std::string name = image.encoding;
    name = name == "rgb16" || name == "bgr16"     ? "16UC3"
           : name == "rgba16" || name == "bgra16" ? "16UC4"
                                                  : name;
    for (const auto &[prefix, dtype] : types) {
        if (name.starts_with(prefix) && name.size() == prefix.size() + 1 && name.back() >= '1' &&
            name.back() <= '9') {
            std::vector<uint64_t> shape{image.height, image.width, uint64_t(name.back() - '0')};
            shape.resize(shape.back() == 1 ? 2 : 3);
            return gpubuf::tensor_format(shape, dtype);
        }
    }
    throw Malformed{"has the image encoding ", quote(image.encoding),
                    ", which gpubuf does not know"};
}

// Reads CDR's numbers and strings, in either byte order.
class CdrReader {
public:
    explicit CdrReader(Cursor &cursor) : cursor_{cursor}, start_{cursor.offset()} {
        const auto kind = static_cast<uint16_t>(cursor.u32()); // its bytes are 0 and the kind
        if (kind != 0x0000 && kind != 0x0100 && kind != 0x0600 && kind != 0x0700) {
            throw Malformed{"is not plain CDR"};
        }
        big_endian_ = (kind & 0x0100) == 0;
    }

    uint32_t u32() {
        cursor_.take((start_ - cursor_.offset()) % 4);
        const uint32_t value = cursor_.u32();
        return big_endian_ ? __builtin_bswap32(value) : value;
    }

private:
    Cursor &cursor_;
    uint64_t start_;
    bool big_endian_;
};

Fields &aligned(Fields &fields) {
    return fields.raw(std::string((0 - fields.text().size()) % 4, '\0'));
}

Fields &put_string(Fields &fields, std::string_view text) {
    return aligned(fields).u32(text.size() + 1).raw(text).u8(0);
}

} // namespace

std::string definition_of(std::string_view type) {
    const char *image_fields = "uint32 height\nuint32 width\nstring encoding\n"
                               "uint8 is_bigendian\nuint32 step\n";
    const std::string rule(80, '=');
    return concat("std_msgs/Header header\n", type == image_type ? image_fields : "",
                  "uint8[] data\n", rule,
                  "\nMSG: std_msgs/Header\nbuiltin_interfaces/Time stamp\nstring frame_id\n", rule,
                  "\nMSG: builtin_interfaces/Time\nint32 sec\nuint32 nanosec\n");
}

// A ROS name has ASCII letters, digits and single underscores, and does not start with a digit.
std::string topic_for(const std::string &socket, std::set<std::string> &taken) {
    std::string stem;
    for (const char letter : std::filesystem::path{socket}.stem().string()) {
        if (std::isalnum(letter, std::locale::classic())) {
            stem += letter;
        } else if (!stem.empty() && stem.back() != '_') {
            stem += '_';
        }
    }
    if (stem.empty() || std::isdigit(stem.front()) != 0) {
        stem.insert(0, "ring_");
    }
    stem.erase(stem.find_last_not_of('_') + 1);
    std::string name = "/" + stem;
    for (int number = 2; !taken.insert(name).second; ++number) {
        name = concat("/", stem, "_", number);
    }
    return name;
}

std::optional<ImageLayout> layout_for(const gpubuf::Format &format) {
    const gpubuf::PixelFormat *pixels = gpubuf::find_pixel_format(format.fourcc);
    const std::string names = pixels != nullptr ? pixels->ros : "";
    const uint32_t step = format.planes[0].pitch;
    gpubuf::Format usual{};
    if (names.empty() ||
        gpubuf_format_init(format.fourcc, format.width, format.height, step, &usual) != GPUBUF_OK) {
        return std::nullopt;
    }
    const auto is_alike = [](const gpubuf_plane &a, const gpubuf_plane &b) {
        return a.offset == b.offset && a.pitch == b.pitch && a.height == b.height;
    };
    if (!std::ranges::equal(std::span{usual.planes, usual.plane_count},
                            std::span{format.planes, format.plane_count}, is_alike) ||
        usual.frame_size > format.frame_size) {
        return std::nullopt;
    }
    return ImageLayout{{format.height, format.width, names.substr(0, names.find(' ')),
                        format.fourcc >> 31 != 0, step},
                       usual.frame_size};
}

gpubuf::Format format_for(const Image &image) try {
    const auto *pixels = gpubuf::find_pixel_format(&gpubuf::PixelFormat::ros, image.encoding);
    return pixels != nullptr
               ? gpubuf::make_format(pixels->fourcc, image.width, image.height, image.step)
               : tensor_for(image);
} catch (const gpubuf::Error &error) {
    throw Malformed{"has a bad image: ", error.what()};
}

void fix_byte_order(const Image &image, const gpubuf::Format &format, std::span<std::byte> data) {
    const size_t size = format.planes[0].channel_size;
    for (size_t at = 0; image.big_endian && size > 1 && at + size <= data.size(); at += size) {
        std::ranges::reverse(data.subspan(at, size));
    }
}

std::string message_head(int64_t stamp_ns, std::string_view frame_id, const Image *image,
                         uint64_t data_size) {
    stamp_ns = std::clamp<int64_t>(stamp_ns, 0, INT32_MAX * second_ns);
    Fields fields;
    fields.u8(0).u8(1).u16(0); // little-endian CDR
    put_string(fields.u32(stamp_ns / second_ns).u32(stamp_ns % second_ns), frame_id);
    if (image != nullptr) {
        aligned(fields).u32(image->height).u32(image->width);
        put_string(fields, image->encoding).u8(image->big_endian ? 1 : 0);
        aligned(fields).u32(image->step);
    }
    return aligned(fields).u32(data_size).text();
}

Message read_message(Cursor cdr, bool is_image) {
    CdrReader reader{cdr};
    Message message{static_cast<int32_t>(reader.u32()) * second_ns, {}, {}};
    message.stamp_ns += reader.u32();
    cdr.take(reader.u32());
    if (is_image) {
        message.image = {reader.u32(), reader.u32(), cdr.text(reader.u32(), 256).c_str(),
                         cdr.u8() != 0, reader.u32()};
    }
    message.data = cdr.take(reader.u32());
    return message;
}

} // namespace gpubuf::recording::ros
