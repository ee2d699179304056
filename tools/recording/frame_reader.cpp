// SPDX-License-Identifier: MIT
#include "recording/frame_reader.hpp"

#include "recording/stored_format.hpp"

#include <cstring>

namespace recording {
namespace {

constexpr size_t most_topics = 4096;

gpubuf::Format within_limit(const gpubuf::Format &format) {
    if (format.frame_size > max_frame_size) {
        throw Malformed{"has frames of {} bytes, and the limit is {}", format.frame_size,
                        max_frame_size};
    }
    return format;
}

// A tensor has no padding, so the rows of an image that becomes one are copied one by one.
uint64_t stored_size(const gpubuf::Format &format, const ros::Image &image) {
    const uint64_t rows = uint64_t{image.step} * image.height;
    if (format.fourcc == 0 && rows < format.frame_size) {
        throw Malformed{"has an image whose step is too short for its width"};
    }
    return format.fourcc == 0 ? rows : format.frame_size;
}

void check_foreign(Topic &topic, const ros::Message &message) {
    if (message.image != *topic.foreign) {
        throw Malformed{"changes the size or encoding of {}, but a ring has one format",
                        text::quote(topic.name)};
    }
    if (const uint64_t size = stored_size(*topic.format, message.image);
        message.data.left() < size) {
        throw Malformed{"has an image of {} bytes, which needs {}", message.data.left(), size};
    }
}

void check_own(const Topic &topic, const FrameInfo &info, const ros::Message &message) {
    const gpubuf::Format &format = *topic.format;
    const uint64_t size = message.data.left() + info.trailer.size();
    const auto layout = topic.is_image ? ros::layout_for(format) : std::nullopt;
    if ((topic.is_image && (!layout || layout->image != message.image)) ||
        size > format.frame_size || info.bytes_used > size ||
        (info.bottom_field && format.video.field_order != GPUBUF_FIELDS_ALTERNATE)) {
        throw Malformed{"has a frame that does not fit its topic's format"};
    }
}

} // namespace

FrameReader::FrameReader(const std::string &path)
    : file_{path}, mcap_{file_, std::bind_front(&FrameReader::add_channel, this)} {}

// Several channels can have one topic, as when it had several publishers.
void FrameReader::add_channel(uint16_t id, const Channel &channel) {
    const bool is_image =
        channel.schema_name == ros::image_type || channel.schema_name == "sensor_msgs/Image";
    if (channel.encoding != "cdr" || (!is_image && channel.schema_name != ros::bytes_type)) {
        return;
    }
    const auto format = stored_format(channel);
    if (!is_image && !format) {
        return;
    }
    if (!topics_by_name_.contains(channel.topic)) {
        if (topics_.size() == most_topics) {
            throw Malformed{"has more image topics than the limit of {}", most_topics};
        }
        topics_by_name_[channel.topic] = &topics_.emplace_back(Topic{
            channel.topic, is_image, format ? std::optional{within_limit(*format)} : std::nullopt});
    }
    const Topic &topic = *(topics_by_channel_[id] = topics_by_name_[channel.topic]);
    const auto first = topic.foreign ? std::nullopt : topic.format;
    if (topic.is_image != is_image || first.has_value() != format.has_value() ||
        (format && std::memcmp(&*format, &*first, sizeof *format) != 0)) {
        throw Malformed{"gives {} a second format, but a ring has one", text::quote(topic.name)};
    }
}

// Past the last commit, a malformed record is only where the recorder stopped.
std::optional<StoredFrame> FrameReader::next(const std::function<bool(const Topic &)> &wanted) try {
    while (auto message = mcap_.next()) {
        const auto found = topics_by_channel_.find(message->channel);
        if (found != topics_by_channel_.end() && wanted(*found->second)) {
            return frame_of(*message, *found->second);
        }
        if (message->info && found == topics_by_channel_.end()) {
            throw Malformed{"has a frame of a damaged channel"};
        }
    }
    return std::nullopt;
} catch (const Malformed &problem) {
    if (mcap_.is_past_commit()) {
        return std::nullopt;
    }
    throw std::runtime_error{located(problem)};
}

StoredFrame FrameReader::frame_of(McapReader::Message &stored, Topic &topic) {
    const ros::Message message = ros::read_message(stored.data, topic.is_image);
    if (!topic.format && topic.problem.empty()) {
        try {
            topic.format = within_limit(ros::format_for(topic.foreign.emplace(message.image)));
        } catch (const Malformed &problem) {
            topic.problem = located(problem);
        }
    }

    StoredFrame frame{
        &topic, {}, stored.log_time, stored.publish_time, stored.info.has_value(), message.data};
    if (!topic.format) {
        return frame;
    }
    if (topic.foreign) {
        check_foreign(topic, message);
        frame.info = {.timestamp_ns = message.stamp_ns, .bytes_used = topic.format->frame_size};
    } else { // without its private record if another program has copied the file
        frame.info = std::move(stored.info)
                         .value_or(FrameInfo{.timestamp_ns = message.stamp_ns,
                                             .bytes_used = message.data.left()});
        check_own(topic, frame.info, message);
    }
    if (mcap_.is_past_commit()) {
        frame.info.damaged = true;
        ++uncommitted_;
    }
    return frame;
}

void FrameReader::copy(StoredFrame &frame, std::span<std::byte> slot) try {
    const Topic &topic = *frame.topic;
    const gpubuf::Format &format = topic.format.value();
    if (!topic.foreign) {
        const auto size = static_cast<size_t>(frame.data.left());
        frame.data.read(slot.first(size));
        std::ranges::copy(bytes_of(frame.info.trailer), slot.subspan(size).begin());
        return;
    }

    slot = slot.first(static_cast<size_t>(format.frame_size));
    const size_t rows = format.fourcc == 0 ? topic.foreign->height : 1;
    const size_t row_size = slot.size() / rows;
    for (size_t y = 0; y < rows; ++y) {
        frame.data.take(stored_size(format, *topic.foreign) / rows)
            .read(slot.subspan(y * row_size, row_size));
    }
    ros::fix_byte_order(*topic.foreign, format, slot);
} catch (const Malformed &problem) {
    throw std::runtime_error{located(problem)};
}

std::string FrameReader::located(const Malformed &problem) const {
    return text::format("{}: the record at byte {} {}", file_.name(), offset(), problem.what());
}

} // namespace recording
