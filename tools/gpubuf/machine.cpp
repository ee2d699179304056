// SPDX-License-Identifier: MIT
#include "machine.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <vector>

#include <grp.h>
#include <pwd.h>
#include <sys/utsname.h>
#include <unistd.h>

namespace tool {

std::string first_line(const std::string &path) {
    std::string line;
    std::getline(std::ifstream{path}, line);
    return line;
}

uint64_t number_in(const std::string &path) {
    return std::strtoull(first_line(path).c_str(), nullptr, 10);
}

bool file_mentions(const std::string &path, std::string_view text) {
    std::ifstream file{path};
    for (std::string line; std::getline(file, line);) {
        if (line.find(text) != std::string::npos) {
            return true;
        }
    }
    return false;
}

bool exists(const std::string &path) {
    return access(path.c_str(), F_OK) == 0;
}

size_t count_entries(const std::string &folder) {
    std::error_code absent;
    return std::distance(std::filesystem::directory_iterator{folder, absent}, {});
}

// A machine that was booted from a container's image has the marker too, but the kernel's own /dev.
bool in_container() {
    return (exists("/.dockerenv") || exists("/run/.containerenv")) &&
           !file_mentions("/proc/self/mounts", " /dev devtmpfs ");
}

uint64_t ram_size() {
    return static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
}

uint64_t huge_page_size() {
    const auto page = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
    const uint64_t stated = number_in("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size");
    return stated != 0 ? stated : page / sizeof(uint64_t) * page;
}

std::string kernel_release() {
    utsname system{};
    uname(&system);
    return system.release;
}

std::string user_name(uid_t uid) {
    const passwd *user = getpwuid(uid);
    return user != nullptr ? user->pw_name : std::to_string(uid);
}

std::string group_name(gid_t gid) {
    const group *found = getgrgid(gid);
    return found != nullptr ? found->gr_name : std::to_string(gid);
}

bool is_listed_in(uid_t uid, gid_t gid) {
    const passwd *user = getpwuid(uid);
    if (user == nullptr) {
        return false;
    }
    std::vector<gid_t> groups(sysconf(_SC_NGROUPS_MAX));
    int count = static_cast<int>(groups.size());
    groups.resize(std::max(getgrouplist(user->pw_name, user->pw_gid, groups.data(), &count), 0));
    return std::ranges::find(groups, gid) != groups.end();
}

} // namespace tool
