// SPDX-License-Identifier: MIT
// Running one test over every backend that this machine has.
#pragma once

#include <filesystem>
#include <fstream>
#include <string>

#include <unistd.h>

#include "system.hpp"

#include "harness.hpp"

namespace test {

inline bool has_module() {
    return access("/dev/gpubuf", R_OK | W_OK) == 0;
}

/// The number on the line of a /proc file that starts with `key`.
inline int64_t proc_number(const std::string &path, const std::string &key) {
    std::ifstream file{path};
    for (std::string line; std::getline(file, line);) {
        if (line.starts_with(key)) {
            return std::stoll(line.substr(key.size()));
        }
    }
    return 0;
}

inline size_t open_files() {
    const std::filesystem::directory_iterator fds{"/proc/self/fd"};
    return static_cast<size_t>(std::distance(begin(fds), end(fds)));
}

/// Judged without the library, so that a broken backend fails instead of skipping.
void require(gpubuf::Backend backend);

/// For tests that change the machine: its settings, users or devices.
void require_guest();

void write_file(const std::string &path, const std::string &text);

/// Becomes a user with no rights.
void become_nobody();

struct RegisterForBackends {
    RegisterForBackends(const char *name, void (*body)(gpubuf::Backend)) noexcept;
};

} // namespace test

#define BACKEND_TEST(name)                                                                         \
    static void name(gpubuf::Backend backend);                                                     \
    static const test::RegisterForBackends register_##name{#name, name};                           \
    static void name(gpubuf::Backend backend)
