// SPDX-License-Identifier: MIT
#include "os/procfs.hpp"

#include "base/new_fd.hpp"

#include <array>
#include <charconv>

#include <fcntl.h>

namespace gpubuf::impl {
namespace {

std::optional<int64_t> leading_number(std::string_view text) {
    text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
    int64_t value = 0;
    const bool found = std::from_chars(text.begin(), text.end(), value).ec == std::errc{};
    return found ? std::optional{value} : std::nullopt;
}

} // namespace

std::string read_text(const std::string &path) {
    const Fd file = adopt(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (const int error = errno; !file && is_shortage(error)) {
        fail_system(error, "cannot read " + quote(path));
    }
    std::string text;
    std::array<char, 1024> chunk{};
    for (ssize_t got = 0; file && (got = read(file.get(), chunk.data(), chunk.size())) > 0;) {
        text.append(chunk.data(), static_cast<size_t>(got));
    }
    return text;
}

std::optional<int64_t> find_number(std::string_view text, std::string_view key) {
    while (!text.empty()) {
        const std::string_view line = take_line(text);
        if (line.substr(0, line.find(' ')) == key) {
            return leading_number(line.substr(key.size()));
        }
    }
    return std::nullopt;
}

std::optional<int64_t> read_number(const std::string &path) {
    return leading_number(read_text(path));
}

std::string_view take_line(std::string_view &text) noexcept {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    return line;
}

} // namespace gpubuf::impl
