// SPDX-License-Identifier: MIT
#include "memory/room.hpp"

#include "base/error.hpp"
#include "base/process.hpp"
#include "os/mapping.hpp"
#include "os/procfs.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>

namespace gpubuf::impl {
namespace {

constexpr const char *high = "memory.high";

// The kernel also charges page tables, the memfd's index and CUDA's list of pinned pages: each
// about 1/500 of the size. The rest is for the filling threads, and for the process to go on.
uint64_t overhead_of(size_t mapped) {
    return mapped / 128 + std::min<uint64_t>(uint64_t{mapped} + (256 << 10), 2 << 20);
}

// Calls visit(folder, is_v1) for each cgroup of the caller's that may have `controller`, and for
// each ancestor, whose limits bind too. In a container the mount may start partway down the path.
template <class Visit> void for_each_cgroup(const std::string &controller, Visit visit) {
    const std::string memberships = read_text("/proc/self/cgroup");
    for (std::string_view rest = memberships; !rest.empty();) {
        std::string_view line = take_line(rest); // "ID:CONTROLLER:PATH", with no controller in v2
        line.remove_prefix(std::min(line.find(':'), line.size()));
        const bool is_v1 = line.starts_with(concat(":", controller, ":"));
        if (!is_v1 && !line.starts_with("::")) {
            continue;
        }
        const std::string root = concat("/sys/fs/cgroup", is_v1 ? "/" + controller : "");
        std::string path{line.substr(line.find(':', 1) + 1)};
        for (; path.starts_with('/') && path != "/"; path.resize(path.rfind('/'))) {
            visit(root + path + "/", is_v1);
        }
        visit(root + "/", is_v1);
    }
}

[[noreturn]] void fail_cgroup(int64_t room, int64_t limit, uint64_t needed,
                              const std::string &file) {
    fail(GPUBUF_ERROR_NO_MEMORY, "the cgroup has ", size_text(std::max<int64_t>(room, 0)),
         " left of its ", size_text(limit), ", and ", size_text(needed), " is needed; raise ",
         quote(file));
}

void require_available(size_t bytes) {
    const auto kib = find_number(read_text("/proc/meminfo"), "MemAvailable:");
    if (kib && std::cmp_less(*kib * 1024, bytes)) {
        fail(GPUBUF_ERROR_NO_MEMORY, "only ", size_text(*kib * 1024),
             " is available; free some memory, or ask for less");
    }
}

struct Claims {
    std::mutex mutex;
    std::condition_variable ended;
    size_t charged = 0;
    size_t mapped = 0;
};

} // namespace

// Past memory.high the kernel kills nobody, but it stalls the process until memory has been freed.
CgroupLimits::CgroupLimits() {
    static constexpr int64_t v1_unlimited = int64_t{1} << 62;
    for_each_cgroup("memory", [this](const std::string &folder, bool is_v1) {
        const auto add = [&](const char *file) {
            if (const auto bytes = read_number(folder + file); bytes && bytes < v1_unlimited) {
                limits_.push_back({folder, file, *bytes, is_v1});
            }
        };
        if (is_v1) {
            add("memory.limit_in_bytes");
        } else {
            add("memory.max");
            add(high);
        }
    });
}

// The kernel can drop its caches. Those are slower to ask about, and counted only if need be.
int64_t CgroupLimits::room_in(const Limit &limit, uint64_t wanted) {
    const char *usage = limit.is_v1 ? "memory.usage_in_bytes" : "memory.current";
    int64_t room = limit.bytes - read_number(limit.folder + usage).value_or(0);
    if (std::cmp_less(room, wanted)) {
        const std::string counts = read_text(limit.folder + "memory.stat");
        for (const char *list : {"active_file", "inactive_file", "slab_reclaimable"}) {
            room += find_number(counts, concat(limit.is_v1 ? "total_" : "", list)).value_or(0);
        }
    }
    return room;
}

void CgroupLimits::require(size_t charged, size_t mapped) const {
    const uint64_t needed = charged + overhead_of(mapped);
    for (const Limit &limit : limits_) {
        if (charged == 0 && std::string_view{limit.file} == high) {
            continue; // page tables alone cause no long stall
        }
        if (const int64_t room = room_in(limit, needed); std::cmp_less(room, needed)) {
            fail_cgroup(room, limit.bytes, needed, limit.folder + limit.file);
        }
    }
}

// `left` is read after the usage, so that a part that is filled in between does not count twice.
void CgroupLimits::require_again(const std::atomic<size_t> &left) const {
    for (const Limit &limit : limits_) {
        const int64_t room = room_in(limit, left);
        if (const size_t needed = left; std::cmp_less(room, needed)) {
            fail_cgroup(room, limit.bytes, needed, limit.folder + limit.file);
        }
    }
}

// The other claims count in full, although part of each is already in use. So a refusal is final
// only when there are none.
Claim::Claim(size_t charged, size_t mapped) : charged_{charged}, mapped_{mapped} {
    auto &claims = of_this_process<Claims>();
    std::unique_lock lock{claims.mutex};
    for (;;) {
        try {
            if (charged != 0) {
                require_available(claims.charged + charged);
            }
            limits_.require(claims.charged + charged, claims.mapped + mapped);
            break;
        } catch (const Error &) {
            if (claims.mapped == 0) {
                throw;
            }
        }
        claims.ended.wait(lock);
    }
    claims.charged += charged;
    claims.mapped += mapped;
}

Claim::~Claim() {
    auto &claims = of_this_process<Claims>();
    const std::lock_guard lock{claims.mutex};
    claims.charged -= charged_;
    claims.mapped -= mapped_;
    claims.ended.notify_all();
}

void require_hugetlb_room(size_t bytes) {
    const size_t kib = huge_page_size() / 1024;
    const auto count = [kib](const char *file) {
        return read_number(concat("/sys/kernel/mm/hugepages/hugepages-", kib, "kB/", file))
            .value_or(0);
    };
    const int64_t spare = count("free_hugepages") - count("resv_hugepages") +
                          count("nr_overcommit_hugepages") - count("surplus_hugepages");
    if (const size_t needed = bytes / huge_page_size(); std::cmp_less(spare, needed)) {
        fail(GPUBUF_ERROR_NO_MEMORY, needed, " reserved huge pages are needed, and ", spare,
             " are free; raise vm.nr_hugepages");
    }

    for_each_cgroup("hugetlb", [&](const std::string &folder, bool is_v1) {
        for (const char *kind : {"MB.", "MB.rsvd."}) {
            const std::string stem = concat(folder, "hugetlb.", kib / 1024, kind);
            const std::string file = stem + (is_v1 ? "limit_in_bytes" : "max");
            if (const auto limit = read_number(file)) {
                const auto used = read_number(stem + (is_v1 ? "usage_in_bytes" : "current"));
                if (const int64_t room = *limit - used.value_or(0); std::cmp_less(room, bytes)) {
                    fail_cgroup(room, *limit, bytes, file);
                }
            }
        }
    });
}

} // namespace gpubuf::impl
