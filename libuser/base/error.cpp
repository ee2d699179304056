// SPDX-License-Identifier: MIT
#include "error.hpp"

#include <array>
#include <charconv>
#include <system_error>

#include <sys/resource.h>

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

rlim_t limit_on(int resource) noexcept {
    rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(resource, &limit);
    return limit.rlim_cur;
}

std::string advice_for(int error) {
    switch (error) {
    case EMFILE:
    case ETOOMANYREFS: // too many fds are on their way through sockets
        return concat("; this process may open ", limit_on(RLIMIT_NOFILE),
                      ": raise ulimit -n (RLIMIT_NOFILE)");
    case ENFILE:
        return "; raise the machine's limit, fs.file-max";
    case ENOMEM:
        return memory_limit_advice();
    case EPERM:
    case ENOSYS:
        return "; a seccomp profile or a security module may be denying the system call";
    default:
        return "";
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
    fail(status_of(error), what, ": ", std::generic_category().message(error), advice_for(error));
}

const char *memory_limit_advice() noexcept {
    const bool data = limit_on(RLIMIT_DATA) != RLIM_INFINITY;
    if (limit_on(RLIMIT_AS) != RLIM_INFINITY) {
        return data ? "; raise ulimit -v (RLIMIT_AS) or ulimit -d (RLIMIT_DATA)"
                    : "; raise ulimit -v (RLIMIT_AS)";
    }
    return data ? "; raise ulimit -d (RLIMIT_DATA)" : "";
}

void require_file_size(uint64_t size) {
    if (const rlim_t limit = limit_on(RLIMIT_FSIZE); size > limit) {
        fail(GPUBUF_ERROR_LIMIT, "shared memory is a file, and this needs one of ", size_text(size),
             " where the limit is ", size_text(limit), "; raise ulimit -f (RLIMIT_FSIZE)");
    }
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
