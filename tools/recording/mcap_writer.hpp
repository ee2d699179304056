// SPDX-License-Identifier: MIT
// Lays a recording out, so that each large frame's bytes start on a block boundary.
#pragma once

#include "recording/mcap.hpp"
#include "recording/output_file.hpp"

#include <future>

namespace recording {

class McapWriter {
public:
    McapWriter(OutputFile &file, const std::vector<Channel> &channels);

    /// Adds a message that is `head` and then `data`. Its log time is now.
    void add(size_t channel, FrameInfo info, std::string_view head, Payload data);

    /// Call this when OutputFile::fd() is readable, and several times in each quarter of a second.
    /// Throws if the file has failed.
    void service();

    /// Commits every frame that could be written whole, and adds the index if there is room. Then
    /// throws if anything failed.
    void finish();

    /// For each channel. After finish(), only those that are in the file.
    [[nodiscard]] const std::vector<uint64_t> &frame_counts() const noexcept { return counts_; }

private:
    struct Chunk {
        uint64_t offset;
        uint64_t log_time;
        uint32_t records_size;
        uint16_t channel;
    };

    [[nodiscard]] uint64_t end() const noexcept { return file_.size() + staged_.size(); }
    void flush();
    void write_summary();

    OutputFile &file_;
    std::string schemas_;
    std::string channels_;
    std::vector<uint32_t> channel_crcs_;
    size_t schema_count_ = 0;
    std::vector<uint64_t> counts_;
    std::deque<Chunk> chunks_;
    std::string staged_; // what follows the file's last write
    std::chrono::steady_clock::time_point flushed_;
    std::chrono::nanoseconds clock_offset_; // from the steady clock to the wall clock
    std::shared_future<void> commits_;
    std::promise<void> stop_; // destroyed first, which also ends the commit thread
};

} // namespace recording
