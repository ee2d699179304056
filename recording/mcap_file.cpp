// SPDX-License-Identifier: MIT
#include "recording/mcap_file.hpp"

#include "recording/codecs.hpp"
#include "recording/ros.hpp"
#include "recording/stored_format.hpp"

#include <filesystem>

namespace gpubuf::recording {
namespace {

constexpr size_t longest_name = 1024;
constexpr size_t footer_size = record_header_size + 20;

// rosbag2 can compress a whole file, in which nothing can then be found. The copy has no name.
InputFile unpacked_copy(InputFile &packed) try {
    const std::string what = "cannot decompress " + packed.name() + " into $TMPDIR";
    const char *folder = secure_getenv("TMPDIR");
    std::string path = concat(folder != nullptr ? folder : "/var/tmp", "/gpubuf-XXXXXX");
    Fd copy = adopt(mkostemp(path.data(), O_CLOEXEC), what.c_str());
    unlink(path.c_str());
    unpack_zstd(Cursor{packed}, [&](Bytes piece) {
        while (!piece.empty()) {
            piece =
                piece.subspan(checked(write(copy.get(), piece.data(), piece.size()), what.c_str()));
        }
    });
    return {std::move(copy), packed.name()};
} catch (const Malformed &problem) {
    fail(GPUBUF_ERROR_SYSTEM, packed.name(), " ", problem.what());
}

struct Chunk {
    explicit Chunk(Cursor content)
        : size{(content.take(16), content.u64())}, crc{content.u32()},
          compression{content.sized(64)}, stored{content.take(content.u64())} {
        if (!compression.empty() && compression != "zstd" && compression != "lz4") {
            throw Malformed{"is compressed with ", quote(compression),
                            ", and gpubuf reads only zstd and lz4"};
        }
        if (compression.empty() && stored.left() != size) {
            throw Malformed{"is a damaged chunk: its size is wrong"};
        }
    }

    [[nodiscard]] bool is_plain() const noexcept {
        return compression.empty() && crc == 0 && size <= UINT32_MAX;
    }

    // The room grows as it is filled, so a size that is a lie costs no memory.
    void unpack(std::string &records) const try {
        if (size > max_chunk_size) {
            throw Malformed{"is a chunk of ", size, " bytes, and the limit is ", max_chunk_size};
        }
        records.clear();
        records.reserve(static_cast<size_t>(size));
        const auto take = [&](Bytes piece) {
            if (piece.size() > size - records.size()) {
                throw Malformed{"is a damaged chunk: its size is wrong"};
            }
            records += text_of(piece);
        };
        if (compression.empty()) {
            records.resize(static_cast<size_t>(size));
            Cursor{stored}.read(std::as_writable_bytes(std::span{records}));
        } else {
            (compression == "zstd" ? unpack_zstd : unpack_lz4)(stored, take);
        }
        if (records.size() != size || (crc != 0 && crc32_of(bytes_of(records)) != crc)) {
            throw Malformed{"is a damaged chunk: its ", records.size() != size ? "size" : "CRC",
                            " is wrong"};
        }
    } catch (const std::bad_alloc &) {
        throw Malformed{"is a chunk of ", size, " bytes, and there is not that much memory"};
    }

    uint64_t size; // it follows the chunk's first and last times
    uint32_t crc;
    std::string compression;
    Cursor stored;
};

uint32_t crc32_of(Cursor bytes) {
    std::vector<std::byte> piece(static_cast<size_t>(std::min<uint64_t>(bytes.left(), 256 << 10)));
    uint32_t crc = 0;
    while (bytes.left() != 0) {
        piece.resize(static_cast<size_t>(std::min<uint64_t>(bytes.left(), piece.size())));
        bytes.read(piece);
        crc = recording::crc32_of(piece, crc);
    }
    return crc;
}

} // namespace

McapFile::McapFile(std::string path) : path_{std::move(path)} {
    Cursor records = whole();
    name = file_->name();
    size = file_->size();
    read_start(records);
    try {
        read_summary();
        was_closed = true;
    } catch (const Malformed &) {
        channels.clear();
        schema_names_.clear();
        scan(records);
    }
}

Cursor McapFile::whole() {
    if (!file_) {
        InputFile file = InputFile::open(path_);
        file_ = std::make_shared<InputFile>(
            Cursor{file}.starts_with(zstd_magic) ? unpacked_copy(file) : std::move(file));
    }
    return Cursor{*file_};
}

std::string McapFile::located(uint64_t offset, const Malformed &problem_there) const {
    return concat(name, ": the record at byte ", offset, " ", problem_there.what());
}

// Moves past the header.
void McapFile::read_start(Cursor &records) {
    if (const bool is_ros_1 = records.starts_with("#ROSBAG V");
        is_ros_1 || records.starts_with("SQLite format 3")) {
        fail(GPUBUF_ERROR_UNSUPPORTED, name,
             is_ros_1 ? " is a ROS 1 bag" : " is a ROS 2 bag in SQLite", ", and not MCAP; ",
             ros::how_to_convert);
    }
    if (!records.starts_with(mcap_magic)) {
        fail(GPUBUF_ERROR_SYSTEM, name, size == 0 ? " is empty" : " is not an MCAP file");
    }
    records.take(mcap_magic.size());
    uint64_t offset = records.offset();
    try {
        auto [opcode, header] = next_record(records);
        if (opcode != Opcode::header) {
            throw Malformed{"is damaged: its opcode is ", static_cast<int>(opcode)};
        }
        header.take(header.u32()); // its profile
        offset = records.offset();
        if (Cursor rest = records; rest.left() != 0) {
            const Record second = next_record(rest);
            commit = read_commit(second.opcode, second.content,
                                 header.take(header.u32()).starts_with("gpubuf "));
        }
    } catch (const Malformed &found) {
        fail(GPUBUF_ERROR_SYSTEM, located(offset, found));
    }
}

// Throws Malformed unless the summary is sound, and leads to every frame.
void McapFile::read_summary() {
    const uint64_t footer_at = size - std::min<uint64_t>(size, footer_size + mcap_magic.size());
    Cursor end = whole().after(footer_at);
    auto [opcode, footer] = next_record(end);
    const uint64_t start = footer.u64();
    footer.u64();
    const uint64_t checked_size = footer.offset() - start;
    const uint32_t crc = footer.u32();
    if (opcode != Opcode::footer || !end.starts_with(mcap_magic) || start == 0 ||
        (crc != 0 && crc32_of(whole().after(start).take(checked_size)) != crc)) {
        throw Malformed{"is no sound footer"};
    }

    // The chunks' indexes come last, since MCAP lets the channels follow them.
    std::optional<Cursor> statistics;
    std::optional<Cursor> indexes;
    uint64_t end_of_last = mcap_magic.size();
    const Cursor summary = whole().after(start).take(footer_at - start);
    for (Cursor records = summary; records.left() != 0;) {
        const Cursor here = records;
        const Record record = next_record(records);
        if (record.opcode == Opcode::schema) {
            add_schema(record.content);
        } else if (record.opcode == Opcode::channel) {
            add_channel(record.content);
        } else if (record.opcode == Opcode::statistics) {
            statistics = record.content;
        } else if (record.opcode == Opcode::chunk_index && !indexes) {
            indexes = here;
        }
    }
    for (Cursor records = indexes.value_or(Cursor{}); records.left() != 0;) {
        if (const Record record = next_record(records); record.opcode == Opcode::chunk_index) {
            add_chunk_index(record.content, end_of_last);
        }
    }

    Cursor counts = statistics.value_or(Cursor{});
    uint64_t left = counts.u64();
    bool is_complete = true;
    counts.take(34); // the other counts, and the first and last times
    for (counts = counts.take(counts.u32()); counts.left() != 0;) {
        const KnownChannel &channel = channel_of(counts.u16());
        const uint64_t count = counts.u64();
        left -= count;
        is_complete &= !channel.has_frames() || channel.places.size() == count;
    }
    if (left != 0 || !is_complete) {
        throw Malformed{"does not index every message"};
    }
}

void McapFile::add_chunk_index(Cursor index, uint64_t &end_of_last) {
    const uint64_t first_time = index.u64();
    index.u64();
    const uint64_t start = index.u64();
    const uint64_t length = index.u64();
    for (Cursor offsets = index.take(index.u32()); offsets.left() != 0;) {
        KnownChannel &channel = channel_of(offsets.u16());
        const uint64_t offset = offsets.u64();
        if (commit.version != 0) { // the chunk has one message
            channel.places.push_back({first_time, std::exchange(end_of_last, start + length)});
        } else if (channel.has_frames()) {
            Cursor rest = whole().after(offset);
            auto [opcode, entries] = next_record(rest);
            if (opcode != Opcode::message_index || &channel_of(entries.u16()) != &channel ||
                channel.places.size() > size / 16) {
                throw Malformed{"is no message index"};
            }
            for (entries = entries.take(entries.u32()); entries.left() != 0;) {
                channel.places.push_back(
                    {entries.u64(), start, static_cast<uint32_t>(entries.u64())});
            }
        }
    }
}

// Past the last commit, a malformed record is only where the recorder stopped.
void McapFile::scan(Cursor records) {
    const bool is_own = commit.version != 0;
    uint64_t offset = 0;
    try {
        std::string unpacked;
        for (uint64_t end_of_last = mcap_magic.size();
             offset = records.offset(), records.left() != 0 && !was_closed;) {
            const Record record = next_record(records);
            was_closed = record.opcode == Opcode::data_end || record.opcode == Opcode::footer;
            if (record.opcode != Opcode::chunk) {
                scan_record(record, {0, offset});
                continue;
            }
            const Chunk chunk{record.content};
            Cursor inner = is_own || chunk.is_plain()
                               ? chunk.stored
                               : (chunk.unpack(unpacked), Cursor{bytes_of(unpacked)});
            for (const uint64_t first = inner.offset(); inner.left() != 0;) {
                const Place place{0, is_own ? std::exchange(end_of_last, records.offset()) : offset,
                                  static_cast<uint32_t>(inner.offset() - first)};
                scan_record(next_record(inner), place);
            }
        }
        if (offset < commit.size) {
            throw Malformed{"is missing: the file had ", commit.size, " bytes or more"};
        }
    } catch (const Malformed &found) {
        problem = !is_own || offset < commit.size ? located(offset, found) : "";
    }
}

void McapFile::scan_record(Record record, Place place) {
    if (record.opcode == Opcode::schema) {
        add_schema(record.content);
    } else if (record.opcode == Opcode::channel) {
        add_channel(record.content);
    } else if (record.opcode == Opcode::message) {
        KnownChannel &channel = channel_of(record.content.u16());
        record.content.u32(); // its sequence
        place.log_time = record.content.u64();
        if (channel.has_frames()) {
            channel.places.push_back(place);
        } else if (commit.version != 0) {
            throw Malformed{"has a frame of a damaged channel"};
        }
    } else if (commit.version != 0 && record.opcode == Opcode::frame_info) {
        if (std::exchange(has_info_, true)) {
            throw Malformed{"follows a frame whose message is missing"};
        }
    }
    has_info_ &= record.opcode != Opcode::message;
}

void McapFile::add_schema(Cursor content) {
    const uint16_t id = content.u16();
    schema_names_[id] = content.sized(longest_name);
}

// Of another program's metadata, it keeps only gpubuf's keys.
void McapFile::add_channel(Cursor content) {
    constexpr size_t longest_value = 2048;
    constexpr size_t most_own_keys = 16;
    const uint32_t crc = commit.version != 0 ? crc32_of(content) : 0;
    const uint16_t id = content.u16();
    const uint16_t schema = content.u16();
    if (channels.contains(id)) {
        return;
    }
    if (schema != 0 && !schema_names_.contains(schema)) {
        throw Malformed{"is a channel whose schema ", schema, " is not defined"};
    }
    KnownChannel channel{
        {content.sized(longest_name), schema_names_[schema], content.sized(longest_name), {}}, crc};
    for (Cursor metadata = content.take(content.u32()); metadata.left() != 0;) {
        const std::string key = metadata.sized(longest_name);
        Cursor value = metadata.take(metadata.u32());
        if ((commit.version != 0 || key.starts_with("gpubuf.")) &&
            channel.metadata.size() < most_own_keys) {
            channel.metadata[key] = value.text(value.left(), longest_value);
        }
    }
    if (channel.encoding == "cdr") {
        channel.is_image =
            channel.schema_name == ros::image_type || channel.schema_name == "sensor_msgs/Image";
        channel.format = channel.is_image || channel.schema_name == ros::bytes_type
                             ? stored_format(channel)
                             : std::nullopt;
    }
    channels.emplace(id, std::move(channel));
}

KnownChannel &McapFile::channel_of(uint16_t id) {
    const auto found = channels.find(id);
    if (found == channels.end()) {
        throw Malformed{"has a message whose channel ", id, " is not defined"};
    }
    return found->second;
}

// Finds the frame's information and its chunk. The result's `data` is that chunk's one record.
Message McapFile::read_own(Cursor records) {
    Message message{file_};
    Record record = next_record(records);
    for (; record.opcode != Opcode::chunk; record = next_record(records)) {
        if (record.opcode == Opcode::frame_info &&
            std::exchange(message.info, read_frame_info(record.content))) {
            throw Malformed{"has a frame whose message is missing"};
        }
    }
    if (!message.info) {
        throw Malformed{"has a frame whose information record is missing"};
    }
    const Chunk chunk{record.content};
    message.data = message.checked = chunk.stored;
    message.crc = commit.version >= 2 || chunk.crc != 0 ? std::optional{chunk.crc} : std::nullopt;
    message.is_committed = records.offset() <= commit.size;
    return message;
}

Message McapFile::read(const Place &place, ChunkCache &cache) {
    Cursor records = whole().after(place.start);
    Message message = commit.version != 0 ? read_own(records) : Message{file_, nullptr, 0, records};
    if (const Record first = next_record(records);
        commit.version == 0 && first.opcode == Opcode::chunk) {
        const Chunk chunk{first.content};
        if (!chunk.is_plain() && cache.place != std::pair{place.file, place.start}) {
            cache.place.reset();
            chunk.unpack(cache.records);
            cache.place = {place.file, place.start};
        }
        message.data = (chunk.is_plain() ? chunk.stored : Cursor{bytes_of(cache.records)})
                           .after(place.in_chunk);
    }

    auto [opcode, content] = next_record(message.data);
    if (opcode != Opcode::message || (message.info && message.data.left() != 0)) {
        throw Malformed{"has no message where one should be"};
    }
    message.channel = &channel_of(content.u16());
    content.u32(); // its sequence
    if (content.u64() != place.log_time) {
        throw Malformed{"has a message that is not the one in the index"};
    }
    if (message.info && message.info->channel_crc != message.channel->crc) {
        throw Malformed{"has a frame whose channel, or that channel's own record, is damaged"};
    }
    message.publish_time = content.u64();
    message.data = content;
    return message;
}

} // namespace gpubuf::recording
