// SPDX-License-Identifier: MIT
#include "memory/module.hpp"

#include "abi/guard.hpp"

using namespace gpubuf::impl;

namespace {

const char *source_name(uint32_t source) {
    switch (source) {
    case GPUBUF_SOURCE_BUDDY:
        return "buddy";
    case GPUBUF_SOURCE_HUGE:
        return "huge";
    case GPUBUF_SOURCE_RESERVE:
        return "reserve";
    default:
        return "unknown";
    }
}

gpubuf_module_entry entry_after(uint64_t id) {
    gpubuf_ioc_list next{};
    next.id = id;
    const int error = open_module().control(GPUBUF_IOC_LIST, &next);
    if (error == ENOENT) {
        return {};
    }
    if (error != 0) {
        fail_system(error, "cannot list the module's buffers");
    }

    gpubuf_module_entry entry{.struct_size = 0,
                              .lingering = (next.state & GPUBUF_STATE_LINGERING) != 0 ? 1 : 0,
                              .source = source_name(next.source),
                              .id = next.id,
                              .segment_size = next.segment_size,
                              .segment_count = next.segment_count,
                              .owner_uid = next.owner_uid,
                              .owner_pid = static_cast<int32_t>(next.owner_pid),
                              .owner_name = {},
                              .label = {}};
    static_assert(sizeof entry.owner_name == sizeof next.owner_name);
    static_assert(sizeof entry.label == sizeof next.label);
    std::memcpy(entry.owner_name, next.owner_name, sizeof next.owner_name);
    std::memcpy(entry.label, next.label, sizeof next.label);
    return entry;
}

} // namespace

int gpubuf_module_get_info(gpubuf_module_info *info) {
    return guarded([&] {
        sized(info, "info");
        const gpubuf_ioc_query state = query(open_module());
        write_struct(info, "info",
                     {.struct_size = 0,
                      .abi_version = state.abi_version,
                      .total_limit = state.total_limit,
                      .total_used = state.total_used,
                      .user_limit = state.user_limit,
                      .user_used = state.user_used,
                      .lingering = state.lingering,
                      .reserve_size = state.reserve_size,
                      .reserve_free = state.reserve_free});
    });
}

int gpubuf_module_next_entry(gpubuf_module_entry *entry) {
    return guarded([&] { write_struct(entry, "entry", entry_after(sized(entry, "entry").id)); });
}
