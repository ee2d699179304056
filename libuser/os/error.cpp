// SPDX-License-Identifier: MIT
#include "os/error.hpp"

#include <array>
#include <charconv>
#include <system_error>

namespace gpubuf::impl {
namespace {

gpubuf_status status_of(int error) {
    switch (error) {
    case ENOMEM:
        return GPUBUF_ERROR_NO_MEMORY;
    case EDQUOT:
        return GPUBUF_ERROR_LIMIT;
    case EACCES:
    case EPERM:
        return GPUBUF_ERROR_PERMISSION;
    case EBUSY:
        return GPUBUF_ERROR_BUSY;
    default:
        return GPUBUF_ERROR_SYSTEM;
    }
}

// ASCII's controls, and either byte of UTF-8's C2 80 to C2 9F, which terminals also obey.
bool is_control(std::string_view text, size_t at) {
    const auto byte = [text](size_t i) { return i < text.size() ? uint8_t(text[i]) : 0; };
    const auto starts_c1 = [byte](size_t i) {
        return byte(i) == 0xc2 && byte(i + 1) >= 0x80 && byte(i + 1) < 0xa0;
    };
    return byte(at) < 0x20 || byte(at) == 0x7f || starts_c1(at) || starts_c1(at - 1);
}

} // namespace

void fail_system(int error, const std::string &what) {
    fail(status_of(error), what, ": ", std::generic_category().message(error));
}

std::string hex_text(uint64_t value) {
    std::array<char, 16> digits{};
    return "0x" +
           std::string{digits.data(), std::to_chars(digits.begin(), digits.end(), value, 16).ptr};
}

std::string printable(std::string_view text) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string escaped;
    for (size_t i = 0; i < text.size(); ++i) {
        const auto byte = static_cast<uint8_t>(text[i]);
        if (is_control(text, i)) {
            escaped += {'\\', 'x', digits[byte >> 4], digits[byte & 15]};
        } else {
            escaped += text[i];
        }
    }
    return escaped;
}

std::string_view clip(std::string_view text, size_t limit) noexcept {
    constexpr int most_continuation_bytes = 3;
    for (int back = 0; back < most_continuation_bytes && limit != 0 && limit < text.size() &&
                       (text[limit] & 0xc0) == 0x80;
         ++back) {
        --limit;
    }
    return text.substr(0, limit);
}

std::string quote(std::string_view text, size_t shown) {
    std::string quoted;
    for (const char letter : clip(text, shown)) {
        quoted.append(letter == '"' || letter == '\\' ? "\\" : "").push_back(letter);
    }
    return concat("\"", printable(quoted), text.size() > shown ? "\"..." : "\"");
}

} // namespace gpubuf::impl
