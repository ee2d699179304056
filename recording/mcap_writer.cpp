// SPDX-License-Identifier: MIT
#include "recording/mcap_writer.hpp"

#include "recording/ros.hpp"

#include <algorithm>

namespace gpubuf::recording {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t largest_staged = 1 << 20;

// A frame waits this long at most to be written, and as long again to be committed.
constexpr std::chrono::milliseconds commit_interval{250};

constexpr size_t chunk_header_size = record_header_size + 40;
constexpr size_t chunk_index_size = record_header_size + 74;
constexpr size_t message_index_size = record_header_size + 22;

std::string channel_record(size_t id, size_t schema_id, const Channel &channel) {
    Fields metadata;
    for (const auto &[key, value] : channel.metadata) {
        metadata.sized(key).sized(value);
    }
    return record(Opcode::channel, Fields{}
                                       .u16(id)
                                       .u16(schema_id)
                                       .sized(channel.topic)
                                       .sized(channel.encoding)
                                       .sized(metadata.text()));
}

// A padding record that ends on a block boundary if `after` bytes follow it.
std::string padding_record(uint64_t offset, uint64_t after = 0) {
    // Some releases of PyPI's mcap misread an unknown record whose content is shorter than this.
    constexpr size_t least = record_header_size;
    const size_t size = least + (0 - (offset + record_header_size + least + after)) % block_size;
    return record(Opcode::padding, Fields{}.raw(std::string(size, '\0')));
}

// Only the first sector ever changes, and a disk writes a sector whole or not at all.
std::string first_block(uint64_t committed_size) {
    std::string block{mcap_magic};
    block += record(Opcode::header, Fields{}.sized("ros2").sized("gpubuf " GPUBUF_VERSION));
    block += commit_record(committed_size);
    return block + padding_record(block.size());
}

// Keeps the commit record close behind the writes. No commit is tried after one has failed, since a
// second fdatasync() can succeed although the data is lost.
void commit_until(const std::future<void> &stop, OutputFile &file) {
    file.sync_name();
    uint64_t committed = 0;
    auto next = std::chrono::steady_clock::now();
    for (bool last = false; !last;) {
        last = stop.wait_until(next + commit_interval) == std::future_status::ready;
        next = std::chrono::steady_clock::now();
        if (const uint64_t size = file.whole_size(); size != committed) {
            file.sync();
            file.replace_first_block(first_block(committed = size));
            file.sync();
        }
    }
}

} // namespace

// The first block is written at once, so that the file never has later ones without it.
McapWriter::McapWriter(const std::string &path, bool overwrite) : file_{path, overwrite} {
    file_.append(first_block(0), {}, block_size);
    file_.drain();
    commits_ = std::async(std::launch::async, commit_until, stop_.get_future(), std::ref(file_));
}

uint16_t McapWriter::declare(const Channel &channel) {
    const size_t id =
        std::ranges::find(declared_, channel, &Declared::channel) - declared_.begin() + 1;
    if (id > UINT16_MAX) {
        fail(GPUBUF_ERROR_LIMIT, "a file has at most ", UINT16_MAX, " formats");
    }
    if (id > declared_.size()) {
        const auto [entry, is_new] =
            schema_ids_.emplace(channel.schema_name, schema_ids_.size() + 1);
        if (is_new) {
            const std::string schema =
                record(Opcode::schema, Fields{}
                                           .u16(entry->second)
                                           .sized(channel.schema_name)
                                           .sized("ros2msg")
                                           .sized(ros::definition_of(channel.schema_name)));
            schemas_ += schema;
            staged_ += schema;
        }
        const std::string described = channel_record(id, entry->second, channel);
        declared_.push_back({channel, crc32_of(bytes_of(described).subspan(record_header_size))});
        channels_ += described;
        staged_ += described;
    }
    return static_cast<uint16_t>(id);
}

uint64_t McapWriter::size_with(uint64_t message_size) const noexcept {
    constexpr size_t paddings_and_headers = 3 * block_size;
    return end() + message_size + paddings_and_headers + schemas_.size() + 2 * channels_.size() +
           (chunks_.size() + 1) * chunk_index_size;
}

void McapWriter::add(uint16_t channel, uint64_t log_time, FrameInfo info, std::string_view head,
                     Payload data) {
    info.channel_crc = declared_.at(channel - 1).crc;
    const size_t size = data.bytes.size();
    const std::string message = record(
        Opcode::message,
        Fields{}.u16(channel).u32(info.sequence).u64(log_time).u64(log_time).raw(head), size);
    const uint64_t records_size = message.size() + size;
    const uint32_t crc = crc32_of(data.bytes, crc32_of(bytes_of(message)));
    const std::string chunk = record(Opcode::chunk,
                                     Fields{}
                                         .u64(log_time)
                                         .u64(log_time)
                                         .u64(records_size)
                                         .u32(crc)
                                         .sized("")
                                         .u64(records_size)
                                         .raw(message),
                                     size);

    const uint64_t whole_size = end();
    staged_ += frame_info_record(info);
    const size_t lent = size >= smallest_lent ? size / block_size * block_size : 0;
    if (lent != 0) {
        staged_ += padding_record(end(), chunk.size());
    }
    const uint64_t offset = end();
    staged_ += chunk;
    if (lent != 0) {
        file_.append(std::exchange(staged_, {}), {data.bytes.first(lent), data.owner}, whole_size);
        flushed_ = Clock::now();
    }
    staged_ += text_of(data.bytes.subspan(lent));
    staged_ += record(Opcode::message_index, Fields{}.u16(channel).u32(16).u64(log_time).u64(0));

    chunks_.push_back({offset, log_time, static_cast<uint32_t>(records_size), channel});
    ++declared_[channel - 1].messages;
    if (staged_.size() >= largest_staged) {
        flush();
    }
}

void McapWriter::flush() {
    flushed_ = Clock::now();
    if (!staged_.empty()) {
        const uint64_t whole_size = end();
        staged_ += padding_record(whole_size);
        file_.append(std::exchange(staged_, {}), {}, whole_size);
    }
}

void McapWriter::service() {
    file_.collect();
    if (commits_.wait_for(std::chrono::seconds{0}) == std::future_status::ready) {
        commits_.get(); // they end early only by failing
    }
    if (Clock::now() - flushed_ >= commit_interval) {
        flush();
    }
}

// After a failure the later steps still save what they can, and the first cause is reported.
void McapWriter::finish(const std::function<void(const std::string &)> &left_out) {
    std::exception_ptr failure;
    const auto attempt = [&failure](auto step) {
        try {
            step();
            return true;
        } catch (const std::exception &) {
            failure = failure ? failure : std::current_exception();
            return false;
        }
    };
    attempt([this] { flush(); });
    attempt([this] { file_.drain(); });

    const uint64_t size = file_.whole_size();
    for (; !chunks_.empty() && chunks_.back().offset >= size; chunks_.pop_back()) {
        Declared &declared = declared_[chunks_.back().channel - 1];
        --declared.messages;
        left_out(declared.channel.topic);
    }
    attempt([&] { file_.truncate(size); }); // first, since a commit may need room
    stop_.set_value();                      // the thread commits once more
    // An index tells other programs that every frame is whole.
    if (attempt([this] { commits_.get(); }) && size != 0 && !attempt([this] { write_summary(); })) {
        attempt([&] { file_.truncate(size); });
    }
    if (failure) {
        std::rethrow_exception(failure);
    }
}

void McapWriter::write_summary() {
    staged_ = record(Opcode::data_end, Fields{}.u32(0));
    file_.append_now(std::exchange(staged_, {}));
    const uint64_t summary = end();
    uint32_t crc = 0;
    std::string offsets;
    uint64_t group = summary;
    const auto end_group = [&](Opcode opcode) {
        offsets += record(Opcode::summary_offset,
                          Fields{}.u8(static_cast<uint8_t>(opcode)).u64(group).u64(end() - group));
        group = end();
    };
    staged_ += schemas_;
    end_group(Opcode::schema);
    staged_ += channels_;
    end_group(Opcode::channel);

    Fields counts;
    for (size_t i = 0; i < declared_.size(); ++i) {
        counts.u16(i + 1).u64(declared_[i].messages);
    }
    const auto [first, last] = std::ranges::minmax_element(chunks_, {}, &Chunk::log_time);
    Fields statistics;
    statistics.u64(chunks_.size()).u16(schema_ids_.size()).u32(declared_.size());
    statistics.u32(0).u32(0).u32(chunks_.size()); // no attachments, and no metadata records
    statistics.u64(chunks_.empty() ? 0 : first->log_time);
    statistics.u64(chunks_.empty() ? 0 : last->log_time).sized(counts.text());
    staged_ += record(Opcode::statistics, statistics);
    end_group(Opcode::statistics);

    for (const auto &[offset, time, size, channel] : chunks_) {
        const uint64_t length = chunk_header_size + size;
        Fields index;
        index.u64(time).u64(time).u64(offset).u64(length);
        index.sized(Fields{}.u16(channel).u64(offset + length).text()).u64(message_index_size);
        staged_ += record(Opcode::chunk_index, index.sized("").u64(size).u64(size));
        if (staged_.size() >= largest_staged) {
            crc = crc32_of(bytes_of(staged_), crc);
            file_.append_now(std::exchange(staged_, {}));
        }
    }
    if (!chunks_.empty()) {
        end_group(Opcode::chunk_index);
    }
    staged_ += offsets + record(Opcode::footer, Fields{}.u64(summary).u64(group), sizeof crc);
    staged_ += Fields{}.u32(crc32_of(bytes_of(staged_), crc)).text();
    file_.append_now(staged_.append(mcap_magic));
    file_.sync();
}

} // namespace gpubuf::recording
