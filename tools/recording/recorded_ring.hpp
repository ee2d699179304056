// SPDX-License-Identifier: MIT
// One ring that is being recorded: its channel, and its frames as messages.
#pragma once

#include "recording/mcap_writer.hpp"
#include "recording/ros.hpp"

namespace recording {

class RecordedRing {
public:
    /// `name` is a ROS name with no slash.
    RecordedRing(gpubuf::Reader reader, std::string name);

    [[nodiscard]] gpubuf::Reader &reader() noexcept { return reader_; }
    [[nodiscard]] Channel channel() const;

    /// The frame is held until it has been written.
    FrameInfo write(gpubuf::Frame frame, McapWriter &writer, size_t channel);

private:
    Payload slot_of(gpubuf::Frame frame, uint64_t &bytes_used);
    std::shared_ptr<std::vector<Block>> spare_copy();

    gpubuf::Reader reader_;
    std::string name_;
    std::optional<ros::ImageLayout> layout_;
    bool on_device_;
    std::vector<std::shared_ptr<std::vector<Block>>> copies_;
};

} // namespace recording
