// SPDX-License-Identifier: MIT
// CMocka for C++ suites. Each TEST runs in a process of its own, so that a test may reset the GPU,
// drop its privileges or crash without touching the next. Arguments select tests by name.
#pragma once

#include <gpubuf/gpubuf.hpp>

#include <csetjmp>
#include <cstdarg>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

// Include this header last: CMocka's macros collide with names in the standard library.
extern "C" {
#include <cmocka.h>
}

namespace test {

inline constexpr size_t KiB = size_t{1} << 10;
inline constexpr size_t MiB = size_t{1} << 20;
inline constexpr size_t GiB = size_t{1} << 30;

struct Register {
    Register(std::string name, std::function<void()> body) noexcept;
};

/// Ends the test as skipped, and prints why.
[[noreturn]] void skip_because(const std::string &reason);

/// Gives the test this long from now, in place of the default two minutes. The debug kernel
/// gets ten times as long.
void allow_seconds(unsigned seconds);

/// Runs `body`, which may assert, in a forked child, and asserts that it ends well.
void in_child(const std::function<void()> &body);

/// Polls for up to `seconds`, and returns whether `condition` came true.
bool eventually(const std::function<bool()> &condition, int seconds = 10);

void assert_contains(std::string_view text, std::string_view part);

/// Asserts that `body` throws a gpubuf::Error with this code, whose message contains `part`.
void assert_error(gpubuf_status code, std::string_view part, const std::function<void()> &body);

} // namespace test

#define TEST(name)                                                                                 \
    static void name();                                                                            \
    static const test::Register register_##name{#name, name};                                      \
    static void name()
