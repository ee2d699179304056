// SPDX-License-Identifier: MIT
#include "memory/module.hpp"

#include "base/new_fd.hpp"
#include "memory/room.hpp"

#include <algorithm>
#include <vector>

#include <fcntl.h>
#include <sys/mman.h>

namespace gpubuf::impl {
namespace {

[[noreturn]] void fail_past_cap(const gpubuf_ioc_query &state, uint64_t size) {
    const bool total = state.user_limit == state.total_limit ||
                       size > state.total_limit - std::min(state.total_used, state.total_limit);
    const bool by_gaps = !total && state.user_used + size <= state.user_limit;
    fail(GPUBUF_ERROR_LIMIT, total ? "all users hold " : "this user holds ",
         size_text(total ? state.total_used : state.user_used), ", and the cap is ",
         size_text(total ? state.total_limit : state.user_limit),
         state.lingering != 0 ? concat(" (", size_text(state.lingering), " lingers, still pinned)")
                              : "",
         by_gaps ? "; each segment counts as its size rounded up to its alignment" : "",
         "; raise /sys/module/gpubuf/parameters/", total ? "max_percent" : "user_max_percent");
}

// Enough for the buffers that are in the reserve now, and for this one wherever it must start.
std::string reserve_advice(const gpubuf_ioc_query &state, const Request &request) {
    constexpr uint64_t mib = 1 << 20;
    constexpr uint64_t granule = 2 * mib;
    const uint64_t slack = request.alignment > granule ? request.alignment : 0;
    const uint64_t bytes = state.reserve_size - state.reserve_free + slack +
                           round_up(request.segment_size, std::max(granule, request.alignment)) *
                               request.segment_count;
    return concat("reserve=",
                  bytes % (1024 * mib) == 0 ? concat(bytes / 1024 / mib, "G")
                                            : concat(bytes / mib, "M"),
                  request.strict_node ? concat(" reserve_node=", request.node) : "");
}

[[noreturn]] void fail_no_memory(const gpubuf_ioc_query &state, const Request &request) {
    const std::string available = size_text(state.available);
    if (state.available < request.size()) {
        fail(GPUBUF_ERROR_NO_MEMORY, "only ", available,
             " is available; free some memory, or ask for less");
    }
    const bool small = request.segment_size <= state.buddy_limit;
    CgroupLimits{}.require(small ? request.size() : 0, request.size()); // if that is the cause
    if (!small && (state.features & GPUBUF_FEATURE_HUGE) == 0) {
        fail(GPUBUF_ERROR_NO_MEMORY, "this kernel lacks CONFIG_CONTIG_ALLOC; use segments up to ",
             size_text(state.buddy_limit));
    }
    if (request.max_phys_addr != 0) { // the reserve is taken from high memory
        fail(GPUBUF_ERROR_NO_MEMORY, available, " is free, but fragmented or above that address",
             "; use smaller segments, or turn the IOMMU on and drop the limit");
    }
    fail(GPUBUF_ERROR_NO_MEMORY, available, " is free, but fragmented",
         request.strict_node ? " or on other nodes" : "",
         "; use smaller segments, or load the module with ", reserve_advice(state, request));
}

struct Description {
    gpubuf_ioc_info info{};
    std::vector<gpubuf_ioc_segment> segments{};
};

Description describe(const Fd &device, size_t segment_count, uint32_t flags) {
    Description result{.segments = std::vector<gpubuf_ioc_segment>(segment_count)};
    result.info.flags = flags;
    result.info.capacity = static_cast<uint32_t>(segment_count);
    result.info.segments = reinterpret_cast<uintptr_t>(result.segments.data());
    const int error = device.control(GPUBUF_IOC_INFO, &result.info);
    if (error == EPERM) {
        fail(GPUBUF_ERROR_PERMISSION, "physical addresses need CAP_SYS_RAWIO; run as root");
    }
    if (error != 0) {
        fail_system(error, "cannot list the buffer's segments");
    }
    return result;
}

// A cgroup is charged for small segments alone, and not for those that the reserve ends up serving.
// The module refuses at the limit, but other threads can be killed while it is there.
size_t cgroup_charge(const gpubuf_ioc_query &state, const Request &request) {
    const bool small = request.segment_size <= state.buddy_limit;
    const uint64_t user_room = state.user_limit - std::min(state.user_used, state.user_limit);
    const bool past_cap = request.size() > user_room; // which the module reports first
    return small && !past_cap && state.reserve_free < request.size() ? request.size() : 0;
}

void allocate_on(const Fd &device, const Request &request) {
    gpubuf_ioc_alloc alloc{};
    alloc.segment_size = request.segment_size;
    alloc.segment_count = static_cast<uint32_t>(request.segment_count);
    alloc.alignment = request.alignment;
    alloc.max_phys_addr = request.max_phys_addr;
    request.label.copy(alloc.label, sizeof alloc.label - 1);
    if (request.node != GPUBUF_ANY_NODE) {
        alloc.flags = request.strict_node ? GPUBUF_ALLOC_ON_NODE : GPUBUF_ALLOC_NEAR_NODE;
        alloc.node = request.node;
    }

    switch (const int error = device.control(GPUBUF_IOC_ALLOC, &alloc)) {
    case 0:
        return;
    case EDQUOT:
        fail_past_cap(query(device), request.size());
    case ENOMEM:
        fail_no_memory(query(device), request);
    case EPERM:
        fail(GPUBUF_ERROR_PERMISSION, "an alignment above ", size_text(query(device).buddy_limit),
             ", or an address limit other than 0xffffffff, needs CAP_SYS_RAWIO; run as root");
    case ENODEV:
        fail(GPUBUF_ERROR_INVALID, "node ", request.node, " has no memory");
    default:
        fail_system(error, "the module refused");
    }
}

// The first module of this ABI version could attach and export, but not import.
void check_version(const gpubuf_ioc_query &state) {
    constexpr uint64_t first = GPUBUF_FEATURE_ATTACH | GPUBUF_FEATURE_EXPORT;
    if (state.abi_version > GPUBUF_ABI_VERSION) {
        fail(GPUBUF_ERROR_PROTOCOL,
             "the loaded gpubuf module is newer than libgpubuf " GPUBUF_VERSION
             "; upgrade the library");
    }
    if (state.abi_version < GPUBUF_ABI_VERSION ||
        (state.features & (first | GPUBUF_FEATURE_IMPORT)) == first) {
        fail(GPUBUF_ERROR_PROTOCOL,
             "the loaded gpubuf module is too old for libgpubuf " GPUBUF_VERSION
             "; upgrade the module, and load it again");
    }
}

} // namespace

Fd open_module() {
    Fd device = adopt(open(GPUBUF_DEVICE_PATH, O_RDWR | O_CLOEXEC));
    if (device) {
        check_version(query(device));
        return device;
    }
    const int error = errno;
    if (error == ENOENT || error == ENODEV || error == ENXIO) {
        fail(GPUBUF_ERROR_UNSUPPORTED, GPUBUF_DEVICE_PATH " is absent; load the gpubuf module");
    }
    if (error == EACCES || error == EPERM) {
        fail(GPUBUF_ERROR_PERMISSION, "no permission to open " GPUBUF_DEVICE_PATH
                                      "; run `sudo usermod -aG video $USER` and log in again");
    }
    fail_system(error, "cannot open " GPUBUF_DEVICE_PATH);
}

gpubuf_ioc_query query(const Fd &device) {
    gpubuf_ioc_query state{};
    if (const int error = device.control(GPUBUF_IOC_QUERY, &state)) {
        fail_system(error, "cannot query " GPUBUF_DEVICE_PATH);
    }
    return state;
}

Memory allocate_module(const Request &request) {
    Memory memory{.backend = GPUBUF_BACKEND_MODULE, .fd = open_module()};
    const gpubuf_ioc_query state = query(memory.fd);
    if (request.segment_count > state.max_segments) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "the module takes at most ", state.max_segments,
             " segments");
    }
    const Claim claim{cgroup_charge(state, request), request.size()};
    allocate_on(memory.fd, request);
    memory.mapping = {memory.fd, request.size(), PROT_READ | PROT_WRITE};

    const auto [info, segments] = describe(memory.fd, request.segment_count, 0);
    const uint32_t node = segments.front().node;
    if (std::ranges::all_of(segments, [node](const auto &one) { return one.node == node; })) {
        memory.node = static_cast<int>(node);
    }
    memory.id = info.id;
    return memory;
}

void require_module(const Memory &memory, const char *what) {
    if (memory.backend != GPUBUF_BACKEND_MODULE) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "a buffer from the ", backend_name(memory.backend),
             " backend has no ", what, "; ask for contiguous memory");
    }
    if (memory.borrowed) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "only the process that allocated a buffer has its ", what);
    }
}

uint64_t phys_addr(const Memory &memory, size_t offset) {
    require_module(memory, "fixed physical address");
    const size_t index = offset / memory.segment_size;
    return describe(memory.fd, index + 1, GPUBUF_INFO_PHYS_ADDR).segments.back().phys_addr +
           offset % memory.segment_size;
}

} // namespace gpubuf::impl
