// SPDX-License-Identifier: MIT
// The topics of a file, or of a folder of files, and each topic's frames in the order of time.
#pragma once

#include "recording/capture_clock.hpp"
#include "recording/stored_frame.hpp"

#include <mutex>

namespace gpubuf::recording {

struct Topic {
    std::string name;
    std::optional<Format> format{}; // of its first frame that can be read, once that is known
    std::deque<Place> places{};
    ChunkCache cache{};
};

/// The MCAP files that a path stands for.
std::vector<std::string> files_at(const std::string &path);

class Archive {
public:
    explicit Archive(const std::string &path);

    /// These throw, and say what the recording has instead.
    Topic &topic(const std::string &wanted);
    const Format &format_of(Topic &topic);

    StoredFrame read(Topic &topic, size_t index);

    /// For an error: the topics, and why others with pictures are not among them.
    [[nodiscard]] std::string list_of_topics() const;

    std::string name; // in quotes
    std::deque<McapFile> files;
    std::deque<Topic> topics;
    std::string problem;
    std::mutex mutex; // for those who share it

private:
    void add(McapFile &file, uint32_t number);

    std::map<std::string, size_t> by_name_;
    std::map<std::string, std::string> others_; // each topic that has no frames, and its type
    std::deque<uint32_t> open_;                 // the files that were read last
};

/// When one topic's frames were captured. Format 1's log times are when the recorder took them,
/// which includes any wait for the disk.
class CaptureTimes {
public:
    /// Takes each in turn.
    uint64_t of(const StoredFrame &frame) noexcept {
        const uint64_t logged = frame.place.log_time;
        if (frame.file().commit.version != 1 || !frame.message().info) {
            return logged;
        }
        const Time elapsed = wrapping_difference(logged, std::exchange(log_time_, logged));
        const Time step = wrapping_difference(frame.info.timestamp_ns,
                                              std::exchange(stamp_, frame.info.timestamp_ns));
        const bool is_first = std::exchange(file_, &frame.file()) != &frame.file();
        return time_ = is_first ? frame.message().publish_time
                                : time_ + (is_a_step(step, elapsed) ? step : elapsed).count();
    }

private:
    const McapFile *file_ = nullptr;
    uint64_t log_time_ = 0;
    uint64_t stamp_ = 0;
    uint64_t time_ = 0;
};

} // namespace gpubuf::recording
