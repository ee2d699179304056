// SPDX-License-Identifier: MIT
#include "recording/stored_frame.hpp"

#include "recording/codecs.hpp"

namespace gpubuf::recording {

StoredFrame::StoredFrame(McapFile &file, const Place &at, const std::string &topic,
                         ChunkCache &cache)
    : place{at}, file_{&file} {
    try {
        message_ = file.read(place, cache);
        if (message_.channel->topic != topic || !message_.channel->has_frames()) {
            throw Malformed{"has a message that is not the one in the index"};
        }
        unpack_message();
        describe();
    } catch (const Malformed &cause) {
        spoil(cause);
    }
}

void StoredFrame::spoil(const Malformed &cause) {
    problem = file_->located(place.start, cause);
    info.damaged = true;
    info.bottom_field = false;
    info.bytes_used = 0;
    format.reset();
}

// rosbag2 can compress each message.
void StoredFrame::unpack_message() {
    if (!message_.info && message_.data.starts_with(zstd_magic)) {
        unpacked_ = std::make_shared<std::string>();
        unpack_zstd(message_.data, [this](Bytes piece) {
            if (unpacked_->append(text_of(piece)).size() > max_chunk_size) {
                throw Malformed{"has a compressed message that is over the limit of ",
                                max_chunk_size, " bytes"};
            }
        });
        message_.data = Cursor{bytes_of(*unpacked_)};
    }
}

// A file that another program has copied has gpubuf's formats, but not its frames' information.
void StoredFrame::describe() {
    const KnownChannel &channel = *message_.channel;
    info = message_.info.value_or(FrameInfo{});
    has_timestamp = message_.info.has_value();
    decoded_ = ros::read_message(message_.data, channel.is_image);
    const uint64_t size = decoded_.data.left();
    if (!std::exchange(has_timestamp, true)) {
        info = {.timestamp_ns = decoded_.stamp_ns, .bytes_used = size};
    }

    const Format found = channel.format ? *channel.format : ros::format_for(decoded_.image);
    if (found.frame_size > max_frame_size) {
        throw Malformed{"has frames of ", found.frame_size, " bytes, and the limit is ",
                        max_frame_size};
    }
    if (channel.format) {
        const auto layout = channel.is_image ? ros::layout_for(found) : std::nullopt;
        if ((channel.is_image &&
             (!layout || layout->image != decoded_.image || layout->size != size)) ||
            size + info.trailer.size() > found.frame_size ||
            info.bytes_used > size + info.trailer.size() ||
            (info.bottom_field && found.video.field_order != GPUBUF_FIELDS_ALTERNATE)) {
            throw Malformed{"has a frame that does not fit its topic's format"};
        }
    } else { // a tensor has no padding, which its rows may have here
        const uint64_t rows = uint64_t{decoded_.image.step} * decoded_.image.height;
        const uint64_t needed =
            found.fourcc == 0 ? std::max(rows, found.frame_size) : found.frame_size;
        if (size != needed || (found.fourcc == 0 && rows != needed)) {
            throw Malformed{"has an image of ", size,
                            " bytes, which does not fit its encoding, size and step"};
        }
        info.bytes_used = found.frame_size;
    }
    format = found;
    if (!message_.crc && !message_.is_committed) {
        info.damaged = true;
        problem = file_->located(place.start, Malformed{"came after the last commit"});
    }
}

void StoredFrame::copy_to(std::span<std::byte> slot) {
    try {
        if (format) {
            message_.channel->format ? copy_own(slot) : copy_image(slot);
        }
    } catch (const Malformed &cause) {
        spoil(cause);
    }
    std::ranges::fill(slot.subspan(static_cast<size_t>(info.bytes_used)), std::byte{});
}

void StoredFrame::copy_own(std::span<std::byte> slot) {
    const auto pixels = slot.first(static_cast<size_t>(decoded_.data.left()));
    Cursor checked = message_.checked;
    const std::string head =
        message_.crc ? checked.text(decoded_.data.offset() - checked.offset(), max_trailer_size)
                     : "";
    Cursor{decoded_.data}.read(pixels);
    std::ranges::copy(bytes_of(info.trailer), slot.subspan(pixels.size()).begin());
    if (message_.crc && crc32_of(pixels, crc32_of(bytes_of(head))) != message_.crc) {
        info.damaged = true;
        problem = file_->located(place.start, Malformed{"has a frame whose CRC is wrong"});
    }
}

void StoredFrame::copy_image(std::span<std::byte> slot) {
    slot = slot.first(static_cast<size_t>(info.bytes_used));
    const size_t rows = format.value().fourcc == 0 ? decoded_.image.height : 1;
    const size_t row_size = slot.size() / rows;
    Cursor data = decoded_.data;
    const uint64_t step = data.left() / rows;
    for (size_t y = 0; y < rows; ++y) {
        data.take(step).read(slot.subspan(y * row_size, row_size));
    }
    ros::fix_byte_order(decoded_.image, format.value(), slot);
}

} // namespace gpubuf::recording
