// SPDX-License-Identifier: MIT
// Throwing gpubuf::Error, and the words that go into its messages.
#pragma once

#include "size_text.hpp"

#include <gpubuf/cxx/core.hpp>

#include <cerrno>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

namespace gpubuf::impl {

inline bool is_invalid(const std::exception &error) noexcept {
    const auto *failure = dynamic_cast<const Error *>(&error);
    return failure != nullptr && failure->code() == GPUBUF_ERROR_INVALID;
}

/// Joins text and numbers.
template <class... Parts> std::string concat(const Parts &...parts) {
    std::string text;
    const auto append = [&text](const auto &part) {
        if constexpr (std::is_arithmetic_v<std::remove_reference_t<decltype(part)>>) {
            text += std::to_string(part);
        } else {
            text += part;
        }
    };
    (append(parts), ...);
    return text;
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(gpubuf_status code, const Parts &...parts) {
    throw Error{code, concat(parts...)};
}

/// Throws "`what`: the errno's text", under the status that is nearest to it. If a process limit
/// causes that errno, the message names the limit.
[[noreturn]] void fail_system(int error, const std::string &what);

/// Whether an errno is about what the process has left, and not about the file that it asked for.
inline bool is_shortage(int error) noexcept {
    return error == EMFILE || error == ENFILE || error == ENOMEM;
}

/// "; raise ulimit -v ..." if this process's memory is limited, and otherwise "".
const char *memory_limit_advice() noexcept;

/// Throws if the kernel would answer a file of this size with SIGXFSZ.
void require_file_size(uint64_t size);

/// Returns a system call's result, or throws for its errno.
template <class Result> Result checked(Result result, const char *what) {
    if (result < 0) {
        const int error = errno;
        fail_system(error, what);
    }
    return result;
}

std::string hex_text(uint64_t value);

/// Text from elsewhere, with control characters escaped so that it stays text on a terminal.
std::string printable(std::string_view text);

/// At most the first `limit` bytes, and never part of a UTF-8 character.
std::string_view clip(std::string_view text, size_t limit) noexcept;

/// A user's text in quotes and printable. Past `shown` bytes it ends in "...", so that it cannot
/// push the cause off the end of gpubuf_last_error().
std::string quote(std::string_view text, size_t shown = 160);

} // namespace gpubuf::impl
