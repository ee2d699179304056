// SPDX-License-Identifier: MIT
#include "recording/mcap_reader.hpp"

namespace recording {
namespace {

constexpr size_t longest_name = 1024;
constexpr size_t longest_value = 2048;
constexpr size_t longest_own_channel = 8192;
constexpr size_t most_own_keys = 16;

} // namespace

McapReader::McapReader(InputFile &file, OnChannel on_channel)
    : on_channel_{std::move(on_channel)}, file_{file} {
    const size_t size = mcap_magic.size();
    if (file_.left() < size || file_.text(size, size) != mcap_magic) {
        throw std::runtime_error{file.name() +
                                 (file.size() == 0 ? " is empty" : " is not an MCAP file")};
    }
}

std::optional<McapReader::Message> McapReader::next() {
    while (!closed_) {
        const bool in_chunk = chunk_.left() != 0;
        Cursor &records = in_chunk ? chunk_ : file_;
        if (!in_chunk) {
            offset_ = file_.offset();
            ++records_;
        }
        if (records.left() == 0) {
            if (committed_ && !is_past_commit()) {
                throw Malformed{"is missing: the file had {} bytes or more", *committed_};
            }
            break;
        }
        const Opcode opcode{records.u8()};
        if (opcode == Opcode{0} || (records_ == 1) != (opcode == Opcode::header)) {
            throw Malformed{"is damaged: its opcode is {}", static_cast<int>(opcode)};
        }

        const Cursor content = records.take(records.u64());
        if (opcode == Opcode::message) {
            return read_message(content);
        }
        if (opcode == Opcode::schema) {
            read_schema(content);
        } else if (opcode == Opcode::channel) {
            read_channel(content);
        } else if (!in_chunk && opcode == Opcode::chunk) {
            chunk_ = chunks_.records_of(content);
        } else if (!in_chunk) {
            closed_ = opcode == Opcode::data_end || opcode == Opcode::footer;
            read_private(opcode, content);
        }
    }
    return std::nullopt;
}

void McapReader::read_schema(Cursor content) {
    const uint16_t id = content.u16();
    schema_names_[id] = content.sized(longest_name);
}

void McapReader::read_channel(Cursor content) {
    const std::string own =
        committed_ ? Cursor{content}.text(content.left(), longest_own_channel) : "";
    const uint16_t id = content.u16();
    if (!channel_crcs_.emplace(id, crc32_of(bytes_of(own))).second) {
        return;
    }
    const uint16_t schema = content.u16();
    if (schema != 0 && !schema_names_.contains(schema)) {
        throw Malformed{"is a channel whose schema {} is not defined", schema};
    }
    Channel channel{
        content.sized(longest_name), schema_names_[schema], content.sized(longest_name), {}};
    for (Cursor metadata = content.take(content.u32()); metadata.left() != 0;) {
        const std::string key = metadata.sized(longest_name);
        Cursor value = metadata.take(metadata.u32());
        if (key.starts_with("gpubuf.") && channel.metadata.size() < most_own_keys) {
            channel.metadata[key] = value.text(value.left(), longest_value);
        }
    }
    on_channel_(id, channel);
}

McapReader::Message McapReader::read_message(Cursor content) {
    const uint16_t channel = content.u16();
    if (!channel_crcs_.contains(channel)) {
        throw Malformed{"has a message whose channel {} is not defined", channel};
    }
    if (committed_ && !info_) {
        throw Malformed{"has a frame whose information record is missing"};
    }
    if (info_ && info_->channel_crc != channel_crcs_[channel]) {
        throw Malformed{"has a frame whose channel, or that channel's own record, is damaged"};
    }
    content.u32(); // its sequence
    return {channel, content.u64(), content.u64(), content, std::exchange(info_, std::nullopt)};
}

// Other programs may use the same opcodes, so they count only after gpubuf's own commit record.
void McapReader::read_private(Opcode opcode, Cursor content) {
    if (records_ == 2 && opcode == Opcode::commit) {
        committed_ = read_commit(content);
    } else if (committed_ && opcode == Opcode::frame_info) {
        if (info_) {
            throw Malformed{"follows a frame whose message is missing"};
        }
        info_ = read_frame_info(content);
    } else if (committed_ && closed_ && (info_ || !is_past_commit())) {
        throw Malformed{"ends the data before its last frame"};
    }
}

} // namespace recording
