// SPDX-License-Identifier: MIT
#include "recording/recorded_ring.hpp"

#include "recording/stored_format.hpp"

#include <algorithm>
#include <cstring>

namespace recording {

RecordedRing::RecordedRing(gpubuf::Reader reader, std::string name)
    : reader_{std::move(reader)}, name_{std::move(name)}, layout_{ros::layout_for(
                                                              reader_.format())},
      on_device_{reader_.buffer().info().backend == gpubuf::Backend::device} {
    const uint64_t size = reader_.format().frame_size;
    if (size > max_frame_size) {
        throw gpubuf::Error{GPUBUF_ERROR_LIMIT,
                            text::format("cannot record frames of {} bytes: the limit is {}", size,
                                         max_frame_size)};
    }
    if (layout_ && size - layout_->size > max_trailer_size) {
        layout_.reset();
    }
}

Channel RecordedRing::channel() const {
    Channel channel{"/" + name_,
                    std::string{layout_ ? ros::image_type : ros::bytes_type},
                    "cdr",
                    {{"offered_qos_profiles", ""}}}; // rosbag2 looks for this
    store_format(reader_.format(), channel);
    return channel;
}

FrameInfo RecordedRing::write(gpubuf::Frame frame, McapWriter &writer, size_t channel) {
    FrameInfo info{.damaged = frame.damaged(),
                   .bottom_field = frame.bottom_field(),
                   .sequence = frame.sequence(),
                   .timestamp_ns = frame.timestamp_ns(),
                   .bytes_used = frame.bytes_used(),
                   .dropped = frame.dropped(),
                   .lost_at_source = frame.lost_at_source(),
                   .lost_to_stall = frame.lost_to_stall(),
                   .meta = std::string{text_of(frame.meta())}};
    Payload data = slot_of(std::move(frame), info.bytes_used);

    // An image is always whole, even if the frame is short, so that other programs can show it.
    const auto size = static_cast<size_t>(layout_ ? layout_->size : info.bytes_used);
    if (info.bytes_used > size) {
        info.trailer = text_of(data.bytes.first(info.bytes_used).subspan(size));
    }
    data.bytes = data.bytes.first(size);
    writer.add(
        channel, info,
        ros::message_head(info.timestamp_ns, name_, layout_ ? &layout_->image : nullptr, size),
        std::move(data));
    return info;
}

// The slot itself; or a copy if it is in device memory, or if a driver has moved its planes. Only a
// camera can publish moved planes, so the copy has them where the format says.
Payload RecordedRing::slot_of(gpubuf::Frame frame, uint64_t &bytes_used) {
    const gpubuf::Format &format = reader_.format();
    const auto size = static_cast<size_t>(format.frame_size);
    const auto shift_of = [&](size_t plane) -> uint64_t {
        const gpubuf::Image image = frame.host();
        return image.plane(plane).data - image.data() - format.planes[plane].offset;
    };
    bool moved = false;
    for (size_t i = 0; !on_device_ && i < format.plane_count; ++i) {
        moved |= shift_of(i) != 0;
    }
    if (!on_device_ && !moved) {
        const Bytes slot{frame.bytes().data(), size};
        return {slot, std::make_shared<gpubuf::Frame>(std::move(frame))};
    }

    const auto copy = spare_copy();
    const auto bytes = std::as_writable_bytes(std::span{*copy}).first(size);
    frame.download(bytes);
    for (size_t i = 0; moved && i < format.plane_count; ++i) {
        const gpubuf_plane &plane = format.planes[i];
        const uint64_t from = plane.offset + shift_of(i);
        std::memcpy(&bytes[plane.offset], frame.bytes().data() + from,
                    std::min(uint64_t{plane.pitch} * plane.height, size - from));
    }
    bytes_used -= moved ? std::min(bytes_used, shift_of(format.plane_count - 1)) : 0;
    return {bytes, copy};
}

std::shared_ptr<std::vector<Block>> RecordedRing::spare_copy() {
    const auto spare =
        std::ranges::find(copies_, 1, [](const auto &copy) { return copy.use_count(); });
    const uint64_t blocks = (reader_.format().frame_size - 1) / block_size + 1;
    return spare != copies_.end()
               ? *spare
               : copies_.emplace_back(std::make_shared<std::vector<Block>>(blocks));
}

} // namespace recording
