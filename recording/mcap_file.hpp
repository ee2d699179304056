// SPDX-License-Identifier: MIT
// One MCAP file: its channels, where its images are, and reading one of them.
#pragma once

#include "recording/mcap.hpp"

#include <gpubuf/gpubuf.hpp>

#include <deque>
#include <memory>

namespace gpubuf::recording {

/// For a chunk that must be held in memory, because it is compressed or has a CRC.
inline constexpr uint64_t max_chunk_size = 256 << 20;

/// Of a message.
struct Place {
    uint64_t log_time;
    uint64_t start; // of its chunk or record; in gpubuf's files, of what follows the last frame
    uint32_t in_chunk = 0; // in other programs' files
    uint32_t file = 0;     // its number in a folder
};

struct KnownChannel : Channel {
    uint32_t crc = 0;               // of its record, in gpubuf's files
    std::optional<Format> format{}; // if gpubuf has stored one
    bool is_image = false;
    std::deque<Place> places{}; // if it has frames

    [[nodiscard]] bool has_frames() const noexcept { return is_image || format; }
};

/// The records of the chunk that was last read.
struct ChunkCache {
    std::optional<std::pair<uint32_t, uint64_t>> place; // the file, and the offset
    std::string records;
};

struct Message {
    std::shared_ptr<InputFile> file; // keeps the cursors valid, as does the cache
    const KnownChannel *channel = nullptr;
    uint64_t publish_time = 0;
    Cursor data{};

    // In gpubuf's files.
    std::optional<FrameInfo> info{};
    Cursor checked{}; // what the CRC covers, which ends with `data`
    std::optional<uint32_t> crc{};
    bool is_committed = true;
};

class McapFile {
public:
    /// Reads its index, or else goes through its records. Throws if it is no MCAP file.
    explicit McapFile(std::string path);

    /// Throws Malformed.
    Message read(const Place &place, ChunkCache &cache);

    /// Closes it until the next read.
    void rest() noexcept { file_.reset(); }

    [[nodiscard]] std::string located(uint64_t offset, const Malformed &problem) const;

    std::string name; // in quotes
    uint64_t size = 0;
    Commit commit;
    bool was_closed = false;
    std::string problem; // why its later messages were not found
    std::map<uint16_t, KnownChannel> channels;

private:
    Cursor whole();
    void read_start(Cursor &records);
    void read_summary();
    void add_chunk_index(Cursor index, uint64_t &end_of_last);
    void scan(Cursor records);
    void scan_record(Record record, Place place);
    void add_schema(Cursor content);
    void add_channel(Cursor content);
    KnownChannel &channel_of(uint16_t id);
    Message read_own(Cursor records);

    std::string path_;
    std::shared_ptr<InputFile> file_;
    std::map<uint16_t, std::string> schema_names_;
    bool has_info_ = false; // while scanning: for the next message
};

} // namespace gpubuf::recording
