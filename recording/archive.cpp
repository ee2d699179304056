// SPDX-License-Identifier: MIT
#include "recording/archive.hpp"

#include <climits>
#include <cstring>
#include <filesystem>

namespace gpubuf::recording {
namespace {

// A recorder was killed, or its disk was full, before its first write.
bool was_never_written(const std::string &path) {
    InputFile file = InputFile::open(path);
    return file.size() == 0 || Cursor{file}.starts_with(std::string(mcap_magic.size(), '\0'));
}

std::string refusal_for(const std::string &type) {
    const auto has = [&](const char *word) { return type.find(word) != type.npos; };
    return concat(printable(type), ", and gpubuf reads only ", ros::image_type, " in cdr",
                  has("in ros1") ? concat("; ", ros::how_to_convert)
                  : has("/CompressedImage")
                      ? "; decode it with: ros2 run image_transport republish compressed raw"
                      : "");
}

} // namespace

// rosbag2's metadata.yaml says nothing that the files do not.
std::vector<std::string> files_at(const std::string &path) {
    std::error_code error;
    if (!std::filesystem::is_directory(path, error)) {
        return {path};
    }
    std::vector<std::string> files;
    std::string other;
    for (const auto &entry : std::filesystem::directory_iterator{path, error}) {
        const std::string file = entry.path();
        if (entry.path().filename().string().starts_with('.')) {
            continue;
        }
        if ((file.ends_with(".mcap") || file.ends_with(".mcap.zstd")) && !was_never_written(file)) {
            files.push_back(file);
        }
        other = file.ends_with(".db3") || file.ends_with(".db3.zstd") || file.ends_with(".bag")
                    ? file
                    : other;
    }
    if (error) {
        fail_system(error.value(), "cannot read the folder " + quote(path, PATH_MAX));
    }
    if (files.empty() && other.empty()) {
        fail(GPUBUF_ERROR_SYSTEM, "the folder ", quote(path, PATH_MAX), " has no .mcap file");
    }
    std::ranges::sort(
        files, [](const auto &a, const auto &b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
    return files.empty() ? std::vector{other} : files; // whose error says what it is
}

Archive::Archive(const std::string &path) : name{quote(path, PATH_MAX)} {
    for (const std::string &file : files_at(path)) {
        if (!files.empty()) {
            files.back().rest();
        }
        const auto number = static_cast<uint32_t>(files.size());
        add(files.emplace_back(file), number);
    }
    std::erase_if(topics, [](const Topic &one) { return one.places.empty() && !one.format; });
    by_name_.clear();
    for (Topic &one : topics) {
        by_name_.emplace(one.name, by_name_.size());
        if (!std::ranges::is_sorted(one.places, {}, &Place::log_time)) {
            std::ranges::stable_sort(one.places, {}, &Place::log_time);
        }
        // Clips that follow each other closely have frames in common.
        const auto repeats = std::unique(one.places.begin(), one.places.end(),
                                         [this](const Place &a, const Place &b) {
                                             return a.log_time == b.log_time && a.file != b.file &&
                                                    files[a.file].commit.version != 0;
                                         });
        one.places.erase(repeats, one.places.end());
    }
}

// Several channels can have one topic, as when it had several publishers or formats.
void Archive::add(McapFile &file, uint32_t number) {
    constexpr size_t most_topics = 4096;
    problem = problem.empty() ? file.problem : problem;
    for (auto &[id, channel] : file.channels) {
        if (!channel.has_frames()) {
            others_.emplace(channel.topic,
                            concat(channel.schema_name.empty() ? "no schema" : channel.schema_name,
                                   " in ", channel.encoding));
            continue;
        }
        if (by_name_.emplace(channel.topic, topics.size()).second) {
            if (topics.size() == most_topics) {
                fail(GPUBUF_ERROR_LIMIT, name, " has more image topics than the limit of ",
                     most_topics);
            }
            topics.push_back({channel.topic});
        }
        Topic &found = topics[by_name_[channel.topic]];
        found.format =
            found.places.empty() && channel.places.empty() ? channel.format : std::nullopt;
        for (; !channel.places.empty(); channel.places.pop_front()) {
            found.places.emplace_back(channel.places.front()).file = number;
        }
    }
}

Topic &Archive::topic(const std::string &wanted) {
    if (const auto found = by_name_.find(wanted); found != by_name_.end()) {
        return topics[found->second];
    }
    if (const auto found = others_.find(wanted); found != others_.end()) {
        fail(GPUBUF_ERROR_UNSUPPORTED, name, ": ", quote(wanted), " has ",
             refusal_for(found->second));
    }
    fail(GPUBUF_ERROR_SYSTEM, name, " has no images on ", quote(wanted), "; ", list_of_topics());
}

std::string Archive::list_of_topics() const {
    std::string list;
    for (const Topic &one : topics) {
        list += (list.empty() ? "" : ", ") + quote(one.name);
    }
    const auto other = std::ranges::find_if(others_, [](const auto &one) {
        return one.second.find("Image") != std::string::npos ||
               one.second.find("Video") != std::string::npos;
    });
    return concat("its image topics are: ", list.empty() ? "none" : list,
                  other != others_.end()
                      ? concat("; ", quote(other->first), " has ", refusal_for(other->second))
                      : "",
                  problem.empty() ? "" : "; ", problem);
}

const Format &Archive::format_of(Topic &of) {
    constexpr size_t most_tries = 1000;
    for (size_t i = 0; !of.format && i < std::min(of.places.size(), most_tries); ++i) {
        of.format = read(of, i).format;
    }
    if (!of.format) {
        fail(GPUBUF_ERROR_SYSTEM, read(of, 0).problem);
    }
    return *of.format;
}

StoredFrame Archive::read(Topic &of, size_t index) {
    constexpr size_t most_open = 4;
    const Place &place = of.places.at(index);
    std::erase(open_, place.file);
    open_.push_back(place.file);
    if (open_.size() > most_open) {
        files[open_.front()].rest();
        open_.pop_front();
    }
    return {files[place.file], place, of.name, of.cache};
}

} // namespace gpubuf::recording
