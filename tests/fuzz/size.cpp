// SPDX-License-Identifier: MIT
// Any text as a size: the value must be exact, or the refusal must say why.
#include "fuzz.hpp"

#include <gpubuf/gpubuf.hpp>

#include <cctype>
#include <string>

namespace {

using Wide = unsigned __int128;

// What an accepted text means, worked out another way than the library's.
void check_value(std::string_view text, uint64_t value) {
    std::string letters;
    for (const uint8_t byte : text) {
        if (byte < 0x80 && (std::isalnum(byte) != 0 || byte == '.' || byte == ' ')) {
            letters += static_cast<char>(std::tolower(byte));
        } else {
            REQUIRE(byte >= 0x80 || byte == '+' || std::isspace(byte) != 0);
            letters += ' ';
        }
    }
    size_t at = letters.find_first_not_of(' ');
    const bool hex = letters.compare(at, 2, "0x") == 0;
    const std::string_view digits = hex ? "0123456789abcdef" : "0123456789";
    Wide whole = 0;
    for (at += hex ? 2 : 0; digits.find(letters[at]) != digits.npos; ++at) {
        whole = whole * digits.size() + digits.find(letters[at]);
        REQUIRE(whole <= UINT64_MAX);
    }

    constexpr Wide finest = Wide{1'000'000'000'000} * 1'000'000'000'000;
    Wide fraction = 0;
    Wide scale = 1;
    bool has_more = false;
    for (at += letters[at] == '.' ? 1 : 0; std::isdigit(letters[at]) != 0; ++at) {
        if (scale < finest) {
            fraction = fraction * 10 + (letters[at] - '0');
            scale *= 10;
        } else {
            has_more |= letters[at] != '0';
        }
    }

    at = std::min(letters.find_first_not_of(' ', at), letters.size());
    const size_t shift = 10 * (std::string_view{"kmgt"}.find(letters[at]) + 1);
    const Wide least = (whole << shift) + ((fraction << shift) + scale - 1) / scale;
    REQUIRE(value == least || (has_more && value == least + 1));
}

void check_refusal(std::string_view text, std::string_view message) {
    REQUIRE(message.starts_with("the size \""));
    fuzz::require_cause(message, {"is negative", "does not start with a number",
                                  "is ambiguous: ", "is not one number", "; use K, M, G or T",
                                  "is too large", "is not a whole number", "is longer than"});
    REQUIRE(message.size() < 1023); // or gpubuf_last_error() has cut it
    REQUIRE(fuzz::has_whole_characters(message) || !fuzz::has_whole_characters(text));
}

} // namespace

FUZZER(parse_a_size) {
    const std::string text{bytes.substr(0, bytes.find('\0'))};
    uint64_t value = 1;
    if (const int status = gpubuf_parse_size(text.c_str(), &value); status == GPUBUF_OK) {
        check_value(text, value);
        REQUIRE(gpubuf::parse_size(std::to_string(value)) == value);
    } else {
        REQUIRE(status == GPUBUF_ERROR_INVALID && value == 0);
        check_refusal(text, gpubuf_last_error());
    }
}
