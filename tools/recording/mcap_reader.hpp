// SPDX-License-Identifier: MIT
// Reads an MCAP file's messages from front to back. It needs no index.
#pragma once

#include "recording/chunk.hpp"
#include "recording/mcap.hpp"

#include <functional>

namespace recording {

class McapReader {
public:
    /// Gets each channel once, before its messages. Of the metadata, it has only gpubuf's keys.
    using OnChannel = std::function<void(uint16_t id, const Channel &channel)>;

    struct Message {
        uint16_t channel;
        uint64_t log_time;
        uint64_t publish_time;
        Cursor data;                   // valid until the next call
        std::optional<FrameInfo> info; // in a file that gpubuf wrote
    };

    McapReader(InputFile &file, OnChannel on_channel);

    /// Nothing at the end. Throws Malformed.
    std::optional<Message> next();

    /// Of the record that was read last, or of its chunk.
    [[nodiscard]] uint64_t offset() const noexcept { return offset_; }

    /// Whether that record may never have reached the disk whole.
    [[nodiscard]] bool is_past_commit() const noexcept {
        return committed_ && offset_ >= *committed_;
    }

    /// Whether the file's writer closed it. Known at the end.
    [[nodiscard]] bool was_closed() const noexcept { return closed_; }

private:
    void read_schema(Cursor content);
    void read_channel(Cursor content);
    Message read_message(Cursor content);
    void read_private(Opcode opcode, Cursor content);

    OnChannel on_channel_;
    Cursor file_;
    Cursor chunk_;
    ChunkReader chunks_;
    uint64_t offset_ = 0;
    uint64_t records_ = 0; // read so far, outside chunks
    bool closed_ = false;
    std::optional<uint64_t> committed_; // only in a file that gpubuf wrote
    std::optional<FrameInfo> info_;     // for the next message
    std::map<uint16_t, std::string> schema_names_;
    std::map<uint16_t, uint32_t> channel_crcs_; // 0 unless gpubuf wrote the file
};

} // namespace recording
