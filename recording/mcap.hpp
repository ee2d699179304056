// SPDX-License-Identifier: MIT
// MCAP's records, and gpubuf's private ones. docs/recording-format.md describes the file.
#pragma once

#include "recording/fields.hpp"

#include <map>
#include <optional>

namespace gpubuf::recording {

inline constexpr std::string_view mcap_magic{"\x89MCAP0\r\n"};
inline constexpr uint32_t format_version = 2;

inline constexpr uint64_t max_frame_size = uint64_t{1} << 30;
inline constexpr size_t max_trailer_size = 65536;

enum class Opcode : uint8_t {
    header = 0x01,
    footer = 0x02,
    schema = 0x03,
    channel = 0x04,
    message = 0x05,
    chunk = 0x06,
    message_index = 0x07,
    chunk_index = 0x08,
    statistics = 0x0b,
    summary_offset = 0x0e,
    data_end = 0x0f,
    commit = 0x80,
    frame_info = 0x81,
    padding = 0x82,
};

inline constexpr size_t record_header_size = 9;

/// A record whose content is `fields`, and then `more` bytes that the caller writes.
std::string record(Opcode opcode, const Fields &fields, uint64_t more = 0);

struct Channel {
    std::string topic;
    std::string schema_name;
    std::string encoding;
    std::map<std::string, std::string> metadata;

    bool operator==(const Channel &) const = default;
};

/// Says that the file's first `size` bytes are on the disk.
std::string commit_record(uint64_t size);

struct Commit {
    uint32_t version = 0; // 0 in another program's file
    uint64_t size = 0;    // 0 if the record is damaged
};

/// Of a file's second record. Other programs may use its opcode too.
Commit read_commit(Opcode opcode, Cursor content, bool header_is_ours);

struct Record {
    Opcode opcode;
    Cursor content;
};

/// Takes the next one. Throws Malformed.
Record next_record(Cursor &records);

/// What a frame has besides its message.
struct FrameInfo {
    bool damaged = false;
    bool bottom_field = false;
    uint64_t sequence = 0;
    int64_t timestamp_ns = 0;
    uint64_t bytes_used = 0;
    uint64_t dropped = 0;
    uint64_t lost_at_source = 0;
    uint64_t lost_to_stall = 0;
    std::string meta{};
    std::string trailer{};    // the used bytes that follow the message's data
    uint32_t channel_crc = 0; // of its channel's record, which has its id and its format
};

std::string frame_info_record(const FrameInfo &info);
FrameInfo read_frame_info(Cursor content);

} // namespace gpubuf::recording
