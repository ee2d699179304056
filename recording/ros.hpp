// SPDX-License-Identifier: MIT
// Frames as ROS 2 messages in CDR. The frame's bytes are always the last field.
#pragma once

#include "recording/fields.hpp"

#include <gpubuf/gpubuf.hpp>

#include <set>

namespace gpubuf::recording::ros {

inline constexpr std::string_view image_type = "sensor_msgs/msg/Image";
inline constexpr std::string_view bytes_type = "gpubuf_msgs/msg/Bytes";

inline constexpr const char *how_to_convert =
    "convert the bag with: pip install rosbags; rosbags-convert --src BAG --dst NEW --dst-storage "
    "mcap";

/// Of one of those two, as a ros2msg schema.
std::string definition_of(std::string_view type);

/// A topic that is named after a socket, and is not yet `taken`. It is added to those.
std::string topic_for(const std::string &socket, std::set<std::string> &taken);

struct Image {
    uint32_t height = 0;
    uint32_t width = 0;
    std::string encoding{};
    bool big_endian = false;
    uint32_t step = 0;

    bool operator==(const Image &) const = default;
};

/// How a format's frames are stored as images.
struct ImageLayout {
    Image image;
    uint64_t size; // of the message's data
};

/// Nothing if ROS has no encoding for the format, or its planes are not where ROS has them.
std::optional<ImageLayout> layout_for(const gpubuf::Format &format);

/// The format for another program's image. Throws Malformed.
gpubuf::Format format_for(const Image &image);

/// Puts such an image's samples in the format's byte order.
void fix_byte_order(const Image &image, const gpubuf::Format &format, std::span<std::byte> data);

/// All of a message but its data. With no `image`, it is of bytes_type.
std::string message_head(int64_t stamp_ns, std::string_view frame_id, const Image *image,
                         uint64_t data_size);

struct Message {
    int64_t stamp_ns;
    Image image;
    Cursor data;
};

Message read_message(Cursor cdr, bool is_image);

} // namespace gpubuf::recording::ros
