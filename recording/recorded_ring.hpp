// SPDX-License-Identifier: MIT
// One writer's ring that is being recorded: its channel, and its frames as messages.
#pragma once

#include "recording/entry.hpp"
#include "recording/ros.hpp"

namespace gpubuf::recording {

class RecordedRing {
public:
    /// `reader` gives the ring's kind of memory and its number of slots.
    RecordedRing(size_t index, const std::string &topic, const Format &format,
                 const Reader &reader);

    /// With no frame.
    [[nodiscard]] Entry entry() const { return {index_, channel_}; }

    /// How many of the ring's slots the recorder may hold. With none, it copies each frame.
    [[nodiscard]] uint64_t share() const noexcept { return share_; }

    /// The entry has the slot itself if `slots` is given and that is possible, and otherwise a
    /// copy.
    [[nodiscard]] Entry entry_for(Frame frame, std::shared_ptr<Reader> reader, Allowance *slots,
                                  Allowance &copies) const;

private:
    size_t index_;
    std::optional<ros::ImageLayout> layout_;
    std::shared_ptr<const Channel> channel_;
    bool on_device_;
    uint64_t share_;
};

} // namespace gpubuf::recording
