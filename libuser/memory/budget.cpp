// SPDX-License-Identifier: MIT
#include "memory/budget.hpp"

#include "os/error.hpp"
#include "os/mapping.hpp"
#include "os/procfs.hpp"
#include "size.hpp"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>

namespace gpubuf::impl {
namespace {

std::atomic<uint64_t> charged;

const char *setting_of(const char *name) {
    const char *setting = secure_getenv(name);
    return setting != nullptr && *setting != '\0' ? setting : nullptr;
}

// "40", " 40 " and "40%" all mean 40.
unsigned parse_percent(const char *setting) {
    std::string_view text{setting};
    text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
    text = text.substr(0, text.find_last_not_of(" \t\r\n%") + 1);

    unsigned percent = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), percent);
    if (error != std::errc{} || end != text.end() || percent > 100) {
        fail(GPUBUF_ERROR_INVALID, "GPUBUF_PROCESS_MAX_PERCENT is ", quote(setting),
             ": give a whole number from 0 to 100");
    }
    return percent;
}

struct Cap {
    uint64_t bytes;
    std::optional<unsigned> percent; // none if GPUBUF_PROCESS_MAX_SIZE is what binds
};

Cap share_of_ram(unsigned percent) {
    return {uint64_t(sysconf(_SC_PHYS_PAGES)) * percent / 100 * page_size(), percent};
}

Cap fixed_size(const char *setting) {
    try {
        return {parse_size(setting), std::nullopt};
    } catch (const Failure &failure) {
        fail(failure.code(), "GPUBUF_PROCESS_MAX_SIZE: ", failure.what());
    }
}

// Either setting replaces the default, and the lower wins if there are both.
Cap process_cap() {
    const char *percent = setting_of("GPUBUF_PROCESS_MAX_PERCENT");
    const char *size = setting_of("GPUBUF_PROCESS_MAX_SIZE");
    if (percent == nullptr) {
        return size != nullptr ? fixed_size(size) : share_of_ram(geteuid() == 0 ? 50 : 25);
    }
    const Cap share = share_of_ram(parse_percent(percent));
    const Cap fixed = size != nullptr ? fixed_size(size) : share;
    return fixed.bytes < share.bytes ? fixed : share;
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
    const auto [cap, percent] = process_cap();
    uint64_t used = charged;
    do {
        if (bytes > cap || used > cap - bytes) {
            fail(GPUBUF_ERROR_LIMIT, "this process holds ", size_text(used), ", and its cap is ",
                 size_text(cap),
                 percent
                     ? concat(" (", *percent, "% of RAM); raise it with GPUBUF_PROCESS_MAX_PERCENT")
                     : "; raise GPUBUF_PROCESS_MAX_SIZE");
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
