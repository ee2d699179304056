// SPDX-License-Identifier: MIT
// Lays a recording out, so that each large frame's bytes start on a block boundary.
#pragma once

#include "recording/mcap.hpp"
#include "recording/output_file.hpp"

#include <functional>

namespace gpubuf::recording {

/// A smaller frame is copied, because aligning it would waste more of the disk.
inline constexpr size_t smallest_lent = 64 << 10;

class McapWriter {
public:
    McapWriter(const std::string &path, bool overwrite);

    /// Returns its id. It is written only once.
    uint16_t declare(const Channel &channel);

    /// Adds a message that is `head` and then `data`.
    void add(uint16_t channel, uint64_t log_time, FrameInfo info, std::string_view head,
             Payload data);

    /// Call this several times in each quarter of a second. Throws if the file has failed.
    void service();

    /// Commits every frame that could be written whole, and adds the index if there is room. Then
    /// throws if anything failed. `left_out` gets the topic of each of the other frames.
    void finish(const std::function<void(const std::string &)> &left_out = [](const auto &) {});

    [[nodiscard]] const OutputFile &file() const noexcept { return file_; }
    [[nodiscard]] size_t frame_count() const noexcept { return chunks_.size(); }

    /// The most that the closed file would have, with one more message of this size.
    [[nodiscard]] uint64_t size_with(uint64_t message_size) const noexcept;

private:
    struct Declared {
        Channel channel;
        uint32_t crc;
        uint64_t messages = 0;
    };

    struct Chunk {
        uint64_t offset;
        uint64_t log_time;
        uint32_t records_size;
        uint16_t channel;
    };

    [[nodiscard]] uint64_t end() const noexcept { return file_.size() + staged_.size(); }
    void flush();
    void write_summary();

    OutputFile file_;
    std::string schemas_; // their records
    std::string channels_;
    std::map<std::string, size_t> schema_ids_;
    std::vector<Declared> declared_; // ids count from 1
    std::deque<Chunk> chunks_;
    std::string staged_; // what follows the file's last write
    std::chrono::steady_clock::time_point flushed_;
    std::shared_future<void> commits_;
    std::promise<void> stop_; // destroyed first, which also ends the commit thread
};

} // namespace gpubuf::recording
