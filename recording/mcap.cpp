// SPDX-License-Identifier: MIT
#include "recording/mcap.hpp"

#include <gpubuf/gpubuf.h>

namespace gpubuf::recording {
namespace {

constexpr std::string_view commit_magic = "gpubuf";
constexpr size_t max_private_size = GPUBUF_MAX_META_SIZE + max_trailer_size + 1024;
constexpr uint32_t damaged_flag = 1;
constexpr uint32_t bottom_field_flag = 2;

// Reads a CRC, and compares it with that of the bytes before it.
bool crc_follows(Cursor &cursor, Bytes content) {
    const uint32_t crc = crc32_of(content.first(static_cast<size_t>(cursor.offset())));
    return cursor.u32() == crc;
}

} // namespace

std::string record(Opcode opcode, const Fields &fields, uint64_t more) {
    return Fields{}
        .u8(static_cast<uint8_t>(opcode))
        .u64(fields.text().size() + more)
        .raw(fields.text())
        .text();
}

std::string commit_record(uint64_t size) {
    return record(Opcode::commit, Fields{}.raw(commit_magic).u32(format_version).u64(size).crc());
}

// Any two of three marks show that it is gpubuf's, so that one flipped bit cannot hide that.
Commit read_commit(Opcode opcode, Cursor content, bool header_is_ours) {
    const std::string text = content.text(std::min<uint64_t>(content.left(), 64), 64);
    if (int{header_is_ours} + int{opcode == Opcode::commit} + int{text.starts_with(commit_magic)} <
        2) {
        return {};
    }
    Cursor fields{bytes_of(text)};
    fields.take(commit_magic.size());
    const Commit commit{fields.u32(), fields.u64()};
    if (commit.version > format_version) {
        throw Malformed{"has recording format ", commit.version,
                        ", and this release of gpubuf reads up to ", format_version};
    }
    return crc_follows(fields, bytes_of(text)) ? commit : Commit{format_version, 0};
}

Record next_record(Cursor &records) {
    const Opcode opcode{records.u8()};
    if (opcode == Opcode{0}) {
        throw Malformed{"is damaged: its opcode is 0"};
    }
    return {opcode, records.take(records.u64())};
}

std::string frame_info_record(const FrameInfo &info) {
    Fields fields;
    fields.u32((info.damaged ? damaged_flag : 0) | (info.bottom_field ? bottom_field_flag : 0))
        .u64(info.sequence)
        .u64(info.timestamp_ns)
        .u64(info.bytes_used)
        .u64(info.dropped)
        .u64(info.lost_at_source)
        .u64(info.lost_to_stall)
        .sized(info.meta)
        .sized(info.trailer)
        .u32(info.channel_crc)
        .crc();
    return record(Opcode::frame_info, fields);
}

FrameInfo read_frame_info(Cursor content) {
    const std::string text = content.text(content.left(), max_private_size);
    Cursor fields{bytes_of(text)};
    const uint32_t flags = fields.u32();
    FrameInfo info{.damaged = (flags & damaged_flag) != 0,
                   .bottom_field = (flags & bottom_field_flag) != 0,
                   .sequence = fields.u64(),
                   .timestamp_ns = static_cast<int64_t>(fields.u64()),
                   .bytes_used = fields.u64(),
                   .dropped = fields.u64(),
                   .lost_at_source = fields.u64(),
                   .lost_to_stall = fields.u64(),
                   .meta = fields.sized(GPUBUF_MAX_META_SIZE),
                   .trailer = fields.sized(max_trailer_size),
                   .channel_crc = fields.u32()};
    if (!crc_follows(fields, bytes_of(text))) {
        throw Malformed{"is damaged: its CRC is wrong"};
    }
    return info;
}

} // namespace gpubuf::recording
