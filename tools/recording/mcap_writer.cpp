// SPDX-License-Identifier: MIT
#include "recording/mcap_writer.hpp"

#include "recording/ros.hpp"

#include <algorithm>

namespace recording {
namespace {

using Clock = std::chrono::steady_clock;

// A smaller frame is copied, because aligning it would waste more of the disk.
constexpr size_t smallest_lent = 64 << 10;
constexpr size_t largest_staged = 1 << 20;

// A timestamp that is older than this is taken to be from another clock than CLOCK_MONOTONIC.
constexpr std::chrono::minutes oldest_frame{10};

// A frame waits this long at most to be written, and as long again to be committed.
constexpr std::chrono::milliseconds commit_interval{250};

constexpr size_t chunk_header_size = record_header_size + 40;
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
void commit_until(const std::future<void> &stop, const OutputFile &file) {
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

// Ids count from 1.
McapWriter::McapWriter(OutputFile &file, const std::vector<Channel> &channels)
    : file_{file},
      counts_(channels.size()), clock_offset_{std::chrono::system_clock::now().time_since_epoch() -
                                              Clock::now().time_since_epoch()} {
    commits_ = std::async(std::launch::async, commit_until, stop_.get_future(), std::cref(file));
    std::map<std::string, size_t> schema_ids;
    size_t id = 0;
    for (const Channel &channel : channels) {
        const auto [entry, is_new] = schema_ids.emplace(channel.schema_name, schema_count_ + 1);
        if (is_new) {
            schemas_ += record(Opcode::schema, Fields{}
                                                   .u16(++schema_count_)
                                                   .sized(channel.schema_name)
                                                   .sized("ros2msg")
                                                   .sized(ros::definition_of(channel.schema_name)));
        }
        const std::string described = channel_record(++id, entry->second, channel);
        channel_crcs_.push_back(crc32_of(bytes_of(described).subspan(record_header_size)));
        channels_ += described;
    }
    staged_ = first_block(0) + schemas_ + channels_;
    flush();
}

void McapWriter::add(size_t channel, FrameInfo info, std::string_view head, Payload data) {
    const uint64_t id = channel + 1;
    const std::chrono::nanoseconds now = Clock::now().time_since_epoch();
    const std::chrono::nanoseconds stamp{info.timestamp_ns};
    const bool is_our_clock = info.timestamp_ns > 0 && stamp <= now && stamp >= now - oldest_frame;
    const uint64_t time = (now + clock_offset_).count();
    const uint64_t published = ((is_our_clock ? stamp : now) + clock_offset_).count();
    info.channel_crc = channel_crcs_[channel];
    const size_t size = data.bytes.size();
    const std::string message =
        record(Opcode::message,
               Fields{}.u16(id).u32(info.sequence).u64(time).u64(published).raw(head), size);
    const uint64_t records_size = message.size() + size;
    const std::string chunk = record(Opcode::chunk,
                                     Fields{}
                                         .u64(time)
                                         .u64(time)
                                         .u64(records_size)
                                         .u32(0)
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
    staged_ += record(Opcode::message_index, Fields{}.u16(id).u32(16).u64(time).u64(0));

    chunks_.push_back(
        {offset, time, static_cast<uint32_t>(records_size), static_cast<uint16_t>(id)});
    ++counts_[channel];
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
void McapWriter::finish() {
    std::exception_ptr failure;
    const auto attempt = [&failure](auto step) {
        try {
            step();
            return true;
        } catch (const std::system_error &) {
            failure = failure ? failure : std::current_exception();
            return false;
        }
    };
    attempt([this] { flush(); });
    attempt([this] { file_.drain(); });

    const uint64_t size = file_.whole_size();
    for (; !chunks_.empty() && chunks_.back().offset >= size; chunks_.pop_back()) {
        --counts_[chunks_.back().channel - 1];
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
    const uint64_t summary = end();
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
    for (size_t i = 0; i < counts_.size(); ++i) {
        counts.u16(i + 1).u64(counts_[i]);
    }
    Fields statistics;
    statistics.u64(chunks_.size()).u16(schema_count_).u32(counts_.size());
    statistics.u32(0).u32(0).u32(chunks_.size()); // no attachments, and no metadata records
    statistics.u64(chunks_.empty() ? 0 : chunks_.front().log_time);
    statistics.u64(chunks_.empty() ? 0 : chunks_.back().log_time).sized(counts.text());
    staged_ += record(Opcode::statistics, statistics);
    end_group(Opcode::statistics);

    for (const auto &[offset, time, size, channel] : chunks_) {
        const uint64_t length = chunk_header_size + size;
        Fields index;
        index.u64(time).u64(time).u64(offset).u64(length);
        index.sized(Fields{}.u16(channel).u64(offset + length).text()).u64(message_index_size);
        staged_ += record(Opcode::chunk_index, index.sized("").u64(size).u64(size));
        if (staged_.size() >= largest_staged) {
            file_.append_now(std::exchange(staged_, {}));
        }
    }
    if (!chunks_.empty()) {
        end_group(Opcode::chunk_index);
    }
    staged_ += offsets + record(Opcode::footer, Fields{}.u64(summary).u64(group).u32(0));
    file_.append_now(staged_.append(mcap_magic));
    file_.sync();
}

} // namespace recording
