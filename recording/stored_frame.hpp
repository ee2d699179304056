// SPDX-License-Identifier: MIT
// A message as a frame, whether gpubuf or another program wrote it.
#pragma once

#include "recording/mcap_file.hpp"
#include "recording/ros.hpp"

namespace gpubuf::recording {

/// It has read all but the pixels. Those can be read until the chunk's cache is next used.
class StoredFrame {
public:
    /// A frame that cannot be read is damaged, has no bytes, and may have no format.
    StoredFrame(McapFile &file, const Place &place, const std::string &topic, ChunkCache &cache);

    /// Fills a slot of its format, with zeros past its bytes. Pixels that are not those that were
    /// recorded make it damaged.
    void copy_to(std::span<std::byte> slot);

    /// Makes it such a frame.
    void spoil(const Malformed &cause);

    [[nodiscard]] const McapFile &file() const noexcept { return *file_; }
    [[nodiscard]] const Message &message() const noexcept { return message_; }

    Place place;
    std::optional<Format> format;
    FrameInfo info;
    std::string problem; // why the file makes it damaged
    bool has_timestamp = false;

private:
    void unpack_message();
    void describe();
    void copy_own(std::span<std::byte> slot);
    void copy_image(std::span<std::byte> slot);

    const McapFile *file_;
    Message message_;
    std::shared_ptr<std::string> unpacked_;
    ros::Message decoded_{};
};

} // namespace gpubuf::recording
