// SPDX-License-Identifier: MIT
// Reads an MCAP file's messages as frames, whether gpubuf or another program wrote them.
#pragma once

#include "recording/mcap_reader.hpp"
#include "recording/ros.hpp"

#include <deque>

namespace recording {

/// A topic whose messages are images, or gpubuf's own.
struct Topic {
    std::string name;
    bool is_image;
    std::optional<gpubuf::Format> format; // of another program's topic, from its first message
    std::optional<ros::Image> foreign{};  // likewise
    std::string problem{};                // why it has no format, despite a message
};

struct StoredFrame {
    const Topic *topic;
    FrameInfo info;
    uint64_t log_time;
    uint64_t publish_time;
    bool has_own_info; // gpubuf wrote it
    Cursor data;       // valid until the next frame is read
};

/// Every error names the file, and the offset of the record.
class FrameReader {
public:
    explicit FrameReader(const std::string &path);

    /// Reads the next message of a topic. For one that cannot be replayed, the topic has no format.
    /// `wanted` may turn a topic's messages down before they are looked at.
    std::optional<StoredFrame> next(const std::function<bool(const Topic &)> &wanted);

    /// Fills a slot of the topic's format.
    void copy(StoredFrame &frame, std::span<std::byte> slot);

    /// Those that have been met so far, in the file's order.
    [[nodiscard]] const std::deque<Topic> &topics() const noexcept { return topics_; }

    [[nodiscard]] const InputFile &file() const noexcept { return file_; }
    [[nodiscard]] uint64_t offset() const noexcept { return mcap_.offset(); }
    [[nodiscard]] bool was_closed() const noexcept { return mcap_.was_closed(); }
    [[nodiscard]] uint64_t uncommitted_frames() const noexcept { return uncommitted_; }

private:
    void add_channel(uint16_t id, const Channel &channel);
    StoredFrame frame_of(McapReader::Message &message, Topic &topic);
    [[nodiscard]] std::string located(const Malformed &problem) const;

    InputFile file_;
    McapReader mcap_;
    std::deque<Topic> topics_;
    std::map<std::string, Topic *> topics_by_name_;
    std::map<uint16_t, Topic *> topics_by_channel_;
    uint64_t uncommitted_ = 0;
};

} // namespace recording
