// SPDX-License-Identifier: MIT
#include "memory/budget.hpp"

#include "os/error.hpp"
#include "os/mapping.hpp"
#include "os/procfs.hpp"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>

namespace gpubuf::impl {
namespace {

std::atomic<uint64_t> charged;

// "40", " 40 " and "40%" all mean 40.
unsigned cap_percent() {
    const char *setting = secure_getenv("GPUBUF_MAX_PERCENT");
    if (setting == nullptr || *setting == '\0') {
        return geteuid() == 0 ? 50 : 25;
    }
    std::string_view text{setting};
    text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
    text = text.substr(0, text.find_last_not_of(" \t\r\n%") + 1);

    unsigned percent = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), percent);
    if (error != std::errc{} || end != text.end() || percent > 100) {
        fail(GPUBUF_ERROR_INVALID, "GPUBUF_MAX_PERCENT is ", quote(setting),
             ": give a whole number from 0 to 100");
    }
    return percent;
}

struct CgroupFiles {
    std::string_view controllers; // as /proc/self/cgroup lists them
    const char *root;
    const char *limit;
    const char *usage;
    const char *active_file;
    const char *inactive_file;
};

constexpr CgroupFiles cgroup_versions[] = {
    {"::", "/sys/fs/cgroup", "/memory.max", "/memory.current", "active_file", "inactive_file"},
    {":memory:", "/sys/fs/cgroup/memory", "/memory.limit_in_bytes", "/memory.usage_in_bytes",
     "total_active_file", "total_inactive_file"},
};

void require_cgroup_room(const CgroupFiles &files, const std::string &folder, size_t bytes) {
    const auto limit = read_number(folder + files.limit);
    if (!limit) {
        return;
    }
    int64_t room = *limit - read_number(folder + files.usage).value_or(0);
    if (std::cmp_less(room, bytes)) { // the page cache makes way
        room += read_number(folder + "/memory.stat", files.active_file).value_or(0);
        room += read_number(folder + "/memory.stat", files.inactive_file).value_or(0);
    }
    if (std::cmp_less(room, bytes)) {
        fail(GPUBUF_ERROR_NO_MEMORY, "the cgroup has ", size_text(std::max<int64_t>(room, 0)),
             " left of its ", size_text(*limit), "; raise ", quote(folder + files.limit));
    }
}

// Every ancestor's limit binds. In a container the mount may start partway down the path.
void require_cgroups_room(size_t bytes) {
    std::ifstream memberships{"/proc/self/cgroup"};
    for (std::string line; std::getline(memberships, line);) {
        for (const CgroupFiles &files : cgroup_versions) {
            const size_t colon = line.find(':');
            if (colon == std::string::npos || !line.substr(colon).starts_with(files.controllers)) {
                continue;
            }
            std::string path = line.substr(colon + files.controllers.size());
            for (; path.starts_with('/') && path != "/"; path.resize(path.rfind('/'))) {
                require_cgroup_room(files, files.root + path, bytes);
            }
            require_cgroup_room(files, files.root, bytes);
        }
    }
}

} // namespace

Charge::Charge(size_t bytes) : bytes_{bytes} {
    const unsigned percent = cap_percent();
    const uint64_t cap = uint64_t(sysconf(_SC_PHYS_PAGES)) * percent / 100 * page_size();
    uint64_t used = charged;
    do {
        if (bytes > cap || used > cap - bytes) {
            fail(GPUBUF_ERROR_LIMIT, "this process holds ", size_text(used), ", and its cap is ",
                 size_text(cap), " (", percent, "% of RAM); raise it with GPUBUF_MAX_PERCENT");
        }
    } while (!charged.compare_exchange_weak(used, used + bytes));
}

Charge::~Charge() {
    charged -= bytes_;
}

void require_available(size_t bytes) {
    const auto kib = read_number("/proc/meminfo", "MemAvailable:");
    if (kib && std::cmp_less(*kib * 1024, bytes)) {
        fail(GPUBUF_ERROR_NO_MEMORY, "only ", size_text(*kib * 1024),
             " is available; free some memory, or ask for less");
    }
    require_cgroups_room(bytes);
}

} // namespace gpubuf::impl
