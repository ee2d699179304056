// SPDX-License-Identifier: MIT
// Running one test over every backend that this machine has.
#pragma once

#include <filesystem>
#include <fstream>
#include <string>

#include <unistd.h>

#include "machine.hpp"

namespace test {

inline bool has_module() {
    return access("/dev/gpubuf", R_OK | W_OK) == 0;
}

inline uint64_t proc_number(const std::string &path, const std::string &key) {
    return number_after(read_file(path), key);
}

inline size_t open_files() {
    const std::filesystem::directory_iterator fds{"/proc/self/fd"};
    return static_cast<size_t>(std::distance(begin(fds), end(fds)));
}

/// Judged without the library, so that a broken backend fails instead of skipping.
void require(gpubuf::Backend backend);

struct RegisterForBackends {
    RegisterForBackends(const char *name, void (*body)(gpubuf::Backend)) noexcept;
};

} // namespace test

#define BACKEND_TEST(name)                                                                         \
    static void name(gpubuf::Backend backend);                                                     \
    static const test::RegisterForBackends register_##name{#name, name};                           \
    static void name(gpubuf::Backend backend)
