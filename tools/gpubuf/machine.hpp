// SPDX-License-Identifier: MIT
// What /proc, /sys and the user database say. A file that cannot be read is an empty one.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <sys/types.h>

namespace tool {

std::string first_line(const std::string &path);
uint64_t number_in(const std::string &path);
bool file_mentions(const std::string &path, std::string_view text);
bool exists(const std::string &path);
size_t count_entries(const std::string &folder);

bool in_container();
uint64_t ram_size();

/// The size that the library's huge-page backends use.
uint64_t huge_page_size();

std::string kernel_release();

/// The number, where there is no name.
std::string user_name(uid_t uid);
std::string group_name(gid_t gid);

/// By the group database, which a login that began earlier does not follow.
bool is_listed_in(uid_t uid, gid_t gid);

} // namespace tool
