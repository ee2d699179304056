// SPDX-License-Identifier: MIT
// A recorder's files: the one that is being written, and the one before it while that is closed.
#pragma once

#include "recording/entry.hpp"
#include "recording/folder.hpp"
#include "recording/report.hpp"

namespace gpubuf::recording {

class Files {
public:
    /// Refuses a path that it could not use, but makes no file yet.
    Files(const std::string &path, const std::vector<std::string> &topics,
          const RecorderOptions &options, Report &report);

    /// Of a clip. While clips are recorded, another thread may call this.
    std::string next_name() { return folder_.value().next_name(); }

    void open(const std::string &path);

    /// Opens the next file if it must.
    void add(Entry entry);

    /// It goes on with that on another thread, so that no frame waits for it.
    void close();

    /// Call this several times in each quarter of a second. Throws if a file has failed.
    void service();

    /// Closes what is open, and waits for that. A failure goes to the report.
    void finish();

private:
    [[nodiscard]] bool is_full_before(const Entry &entry) const;
    void finish_file(McapWriter &writer);

    const RecorderOptions &options_;
    Report &report_;
    std::string path_;
    std::optional<Folder> folder_;
    std::vector<std::shared_ptr<const Channel>> channels_; // each ring's, once it has been joined
    Time wall_offset_ = wall_offset();
    bool has_noted_copies_ = false;

    std::unique_ptr<McapWriter> writer_;
    std::vector<uint16_t> ids_; // of those channels in its file, or 0
    Time first_time_{};
    uint64_t counted_bytes_ = 0;
    std::future<void> closing_;
};

} // namespace gpubuf::recording
