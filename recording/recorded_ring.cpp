// SPDX-License-Identifier: MIT
#include "recording/recorded_ring.hpp"

#include "recording/stored_format.hpp"

#include <cstring>

namespace gpubuf::recording {
namespace {

// Only a camera can publish planes that a driver has moved.
uint64_t shift_of(const Frame &frame, size_t plane) {
    const Image image = frame.host();
    return image.plane(plane).data - image.data() - frame.format().planes[plane].offset;
}

// Puts them where the format says, and returns the bytes that are then in use.
uint64_t move_planes_back(const Frame &frame, std::span<std::byte> copy) {
    const Format &format = frame.format();
    for (size_t i = 0; i < format.plane_count; ++i) {
        const gpubuf_plane &plane = format.planes[i];
        const uint64_t from = plane.offset + shift_of(frame, i);
        std::memcpy(&copy[plane.offset], frame.bytes().data() + from,
                    std::min(uint64_t{plane.pitch} * plane.height, format.frame_size - from));
    }
    return frame.bytes_used() -
           std::min<uint64_t>(frame.bytes_used(), shift_of(frame, format.plane_count - 1));
}

} // namespace

// The writer and one other reader always have a slot each.
RecordedRing::RecordedRing(size_t index, const std::string &topic, const Format &format,
                           const Reader &reader)
    : index_{index}, layout_{ros::layout_for(format)}, on_device_{reader.buffer().info().backend ==
                                                                  Backend::device},
      share_{std::min<uint64_t>((std::max<uint64_t>(reader.stats().slot_count, 2) - 2) / 2, 4)} {
    if (format.frame_size > max_frame_size) {
        fail(GPUBUF_ERROR_LIMIT, "cannot record frames of ", format.frame_size,
             " bytes: the limit is ", max_frame_size);
    }
    if (layout_ && format.frame_size - layout_->size > max_trailer_size) {
        layout_.reset();
    }
    Channel channel{topic,
                    std::string{layout_ ? ros::image_type : ros::bytes_type},
                    "cdr",
                    {{"offered_qos_profiles", ""}}}; // rosbag2 looks for this
    store_format(format, channel);
    channel_ = std::make_shared<Channel>(std::move(channel));
}

Entry RecordedRing::entry_for(Frame frame, std::shared_ptr<Reader> reader, Allowance *slots,
                              Allowance &copies) const {
    Entry made = entry();
    FrameInfo &info = made.info = {.damaged = frame.damaged(),
                                   .bottom_field = frame.bottom_field(),
                                   .sequence = frame.sequence(),
                                   .timestamp_ns = frame.timestamp_ns(),
                                   .bytes_used = frame.bytes_used(),
                                   .dropped = frame.dropped(),
                                   .lost_at_source = frame.lost_at_source(),
                                   .lost_to_stall = frame.lost_to_stall(),
                                   .meta = std::string{text_of(frame.meta())}};
    bool moved = false;
    for (size_t i = 0; !on_device_ && i < frame.format().plane_count; ++i) {
        moved |= shift_of(frame, i) != 0;
    }

    // An image is always whole, so that other programs can show it. Past a short frame's end, the
    // slot has an older frame's pixels, and the image has zeros.
    const auto room = static_cast<size_t>(
        moved ? frame.format().frame_size : std::max(info.bytes_used, layout_ ? layout_->size : 0));
    Payload &data = made.data;
    if (slots != nullptr && share_ != 0 && !on_device_ && !moved && room == info.bytes_used &&
        room >= smallest_lent) {
        struct Held {
            std::shared_ptr<Reader> reader;
            Frame frame;
        };
        data.bytes = frame.bytes();
        data.owner =
            slots->charge(1, std::make_shared<Held>(Held{std::move(reader), std::move(frame)}));
    } else {
        const auto copy = room >= smallest_lent
                              ? new_blocks(room)
                              : std::shared_ptr<std::byte>{new std::byte[room],
                                                           std::default_delete<std::byte[]>{}};
        const std::span bytes{copy.get(), room};
        frame.download(bytes.first(moved ? room : frame.bytes_used()));
        info.bytes_used = moved ? move_planes_back(frame, bytes) : info.bytes_used;
        std::ranges::fill(bytes.subspan(static_cast<size_t>(info.bytes_used)), std::byte{});
        data = {bytes, copies.charge(room + 2 * sizeof made + info.meta.size(), copy)};
    }

    const auto size = static_cast<size_t>(layout_ ? layout_->size : info.bytes_used);
    if (info.bytes_used > size) {
        info.trailer =
            text_of(data.bytes.first(static_cast<size_t>(info.bytes_used)).subspan(size));
    }
    data.bytes = data.bytes.first(size);
    made.head = ros::message_head(info.timestamp_ns, channel_->topic.substr(1),
                                  layout_ ? &layout_->image : nullptr, size);
    return made;
}

} // namespace gpubuf::recording
