// SPDX-License-Identifier: MIT
// The names of a recorder's files in a folder, as in left_000012_20260131T235959Z.mcap.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>

namespace gpubuf::recording {

class Folder {
public:
    /// Makes it if need be. The names start with `stem`, and their numbers go on from those there.
    Folder(const std::string &path, std::string stem);

    std::string next_name();

    /// Deletes the oldest of the files that are so named, unless a recorder has them open.
    void keep_newest(size_t count) const;

private:
    [[nodiscard]] std::multimap<uint64_t, std::filesystem::path> files() const;

    std::filesystem::path path_;
    std::string stem_;
    uint64_t number_ = 0; // of the newest
};

} // namespace gpubuf::recording
