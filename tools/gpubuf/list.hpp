// SPDX-License-Identifier: MIT
// `gpubuf list`: who holds the module's memory.
#pragma once

#include <gpubuf/gpubuf.hpp>

#include <vector>

namespace tool {

struct Listing {
    std::vector<gpubuf::ModuleEntry> entries;
    gpubuf::ModuleInfo module;
    uint64_t ram;

    /// By all users, including those whose buffers the caller may not see.
    [[nodiscard]] uint64_t held() const {
        return module.total_used + module.reserve_size - module.reserve_free;
    }

    [[nodiscard]] double percent(uint64_t bytes) const {
        return 100 * static_cast<double>(bytes) / static_cast<double>(ram);
    }
};

inline uint64_t size_of(const gpubuf::ModuleEntry &entry) {
    return entry.segment_size * entry.segment_count;
}

inline const char *state_of(const gpubuf::ModuleEntry &entry) {
    return entry.lingering != 0 ? "lingering" : "live";
}

Listing list();

void print_text(const Listing &listing);

} // namespace tool
