// SPDX-License-Identifier: MIT
#include "size.hpp"

#include "base/error.hpp"

#include <algorithm>
#include <charconv>

namespace gpubuf::impl {
namespace {

constexpr size_t max_length = 256;
constexpr size_t longest_excerpt = 40; // of a text in a message

constexpr std::string_view decimal = "0123456789";
constexpr std::string_view hexadecimal = "0123456789abcdefABCDEF";

[[noreturn]] void refuse(std::string_view cause) {
    fail(GPUBUF_ERROR_INVALID, cause);
}

// Text pasted from a document brings no-break spaces, and a file from Windows a byte-order mark.
std::string_view trim(std::string_view text) {
    for (size_t before = 0; before != text.size();) {
        before = text.size();
        for (const std::string_view blank :
             {" ", "\t", "\r", "\n", "\xc2\xa0", "\xe2\x80\xaf", "\xef\xbb\xbf"}) {
            text.remove_prefix(text.starts_with(blank) ? blank.size() : 0);
            text.remove_suffix(text.ends_with(blank) ? blank.size() : 0);
        }
    }
    return text;
}

bool skip(std::string_view &text, std::string_view prefix) {
    const bool found = text.starts_with(prefix);
    text.remove_prefix(found ? prefix.size() : 0);
    return found;
}

std::string_view take(std::string_view &text, std::string_view letters) {
    const std::string_view taken = text.substr(0, text.find_first_not_of(letters));
    text.remove_prefix(taken.size());
    return taken;
}

uint64_t bytes_in(std::string_view unit) {
    std::string lower{unit};
    for (char &letter : lower) { // not tolower(), which follows the application's locale
        letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
    }
    if (lower.empty() || lower == "b" || lower == "byte" || lower == "bytes") {
        return 1;
    }
    const size_t power = std::string_view{"kmgt"}.find(lower.front());
    const std::string rest = lower.substr(1);
    if (power == std::string_view::npos ||
        !(rest.empty() || rest == "b" || rest == "i" || rest == "ib")) {
        refuse(concat("has the unknown unit ", quote(unit, longest_excerpt), "; use K, M, G or T"));
    }
    // Someone who types "mb" has left the shift key alone. Someone who types "Mb" has not.
    if (unit.back() == 'b' && unit.front() != lower.front()) {
        refuse(concat("is ambiguous: ", unit, " can mean bits; for bytes, write ",
                      unit.substr(0, 1), "B"));
    }
    return uint64_t{1} << (10 * (power + 1));
}

// 0.`digits` of `unit`, rounded up. Long multiplication, because a double would lose bytes.
uint64_t fraction_of(uint64_t unit, std::string_view digits) {
    uint64_t carry = 0;
    bool inexact = false;
    for (auto digit = digits.rbegin(); digit != digits.rend(); ++digit) {
        const uint64_t product = unit * (*digit - '0') + carry;
        inexact |= product % 10 != 0;
        carry = product / 10;
    }
    return carry + (inexact ? 1 : 0);
}

uint64_t parse(std::string_view text) {
    if (text.starts_with('-')) {
        refuse("is negative");
    }
    skip(text, "+");
    const bool hex = skip(text, "0x") || skip(text, "0X");
    const std::string_view whole = take(text, hex ? hexadecimal : decimal);
    const std::string_view fraction = !hex && skip(text, ".") ? take(text, decimal) : "";
    text = trim(text);

    if (whole.empty() && fraction.empty()) {
        refuse("does not start with a number; write a size such as 64M, 1.5G or 0x4000000");
    }
    if (text.starts_with(',')) {
        refuse("is ambiguous: a comma can mark thousands or decimals; write 1500M or 1.5G");
    }
    if (text.find_first_of(decimal) != std::string_view::npos) {
        refuse("is not one number and a unit; write it with no separators and no exponent");
    }
    const uint64_t unit = bytes_in(text);
    if (fraction.size() == 3 && !whole.empty() && whole.size() <= 3 && whole.front() != '0') {
        refuse(concat("is ambiguous: the point can mark thousands or decimals; write ", whole,
                      fraction, text, " or ", whole, ".", fraction, "0", text));
    }
    if (hex && text.empty() && whole.size() > 1 && (whole.back() == 'B' || whole.back() == 'b')) {
        refuse("is ambiguous: the B can be a digit or mean bytes; put a space and B after the "
               "last digit");
    }
    if (unit == 1 && fraction.find_first_not_of('0') != std::string_view::npos) {
        refuse("is not a whole number of bytes; add a unit, as in 1.5G");
    }

    uint64_t bytes = 0;
    const auto read = std::from_chars(whole.begin(), whole.end(), bytes, hex ? 16 : 10);
    if (read.ec == std::errc::result_out_of_range || __builtin_mul_overflow(bytes, unit, &bytes) ||
        __builtin_add_overflow(bytes, fraction_of(unit, fraction), &bytes)) {
        refuse("is too large: it overflows 64 bits");
    }
    return bytes;
}

} // namespace

uint64_t parse_size(std::string_view text) {
    try {
        if (text.size() > max_length) {
            refuse(concat("is longer than ", max_length, " bytes"));
        }
        return parse(trim(text));
    } catch (const Error &failure) {
        fail(failure.code(), "the size ", quote(text, longest_excerpt), " ", failure.what());
    }
}

} // namespace gpubuf::impl
