// SPDX-License-Identifier: MIT
#include "recording/folder.hpp"

#include "recording/output_file.hpp"

#include <charconv>
#include <climits>

namespace gpubuf::recording {

Folder::Folder(const std::string &path, std::string stem)
    : path_{std::filesystem::absolute(path)}, stem_{std::move(stem) + "_"} {
    std::error_code error;
    create_directories(path_, error);
    if (error || faccessat(AT_FDCWD, path_.c_str(), R_OK | W_OK | X_OK, AT_EACCESS) != 0) {
        fail_system(error ? error.value() : errno,
                    "cannot record into the folder " + quote(path, PATH_MAX));
    }
    const auto found = files();
    number_ = found.empty() ? 0 : found.rbegin()->first;
}

std::multimap<uint64_t, std::filesystem::path> Folder::files() const {
    constexpr std::string_view shape = "_00000000T000000Z.mcap";
    const auto fits = [](char letter, char wanted) {
        return wanted == '0' ? letter >= '0' && letter <= '9' : letter == wanted;
    };
    std::multimap<uint64_t, std::filesystem::path> found;
    for (const auto &entry : std::filesystem::directory_iterator{path_}) {
        const std::string name = entry.path().filename();
        const char *end = name.data() + name.size();
        if (uint64_t number = 0; name.starts_with(stem_)) {
            const auto [rest, error] = std::from_chars(&name[stem_.size()], end, number);
            if (error == std::errc{} &&
                std::ranges::equal(std::string_view{rest, end}, shape, fits)) {
                found.emplace(number, entry.path());
            }
        }
    }
    return found;
}

std::string Folder::next_name() {
    const time_t now = time(nullptr);
    tm utc{};
    std::array<char, 32> stamp{};
    static_cast<void>(
        strftime(stamp.data(), stamp.size(), "_%Y%m%dT%H%M%SZ.mcap", gmtime_r(&now, &utc)));
    std::string number = std::to_string(++number_);
    number.insert(0, 6 - std::min<size_t>(number.size(), 6), '0');
    return path_ / concat(stem_, number, stamp.data());
}

void Folder::keep_newest(size_t count) const {
    auto found = files();
    for (; found.size() > count; found.erase(found.begin())) {
        const char *oldest = found.begin()->second.c_str();
        if (const Fd file{open(oldest, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
            lock_recording(file) && unlink(oldest) != 0 && errno != ENOENT) {
            fail_system(errno, "cannot delete " + quote(oldest, PATH_MAX));
        }
    }
}

} // namespace gpubuf::recording
