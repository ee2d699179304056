// SPDX-License-Identifier: MIT
// The module's limits, and who holds its memory. Include <gpubuf/gpubuf.hpp>.
#pragma once

#include <gpubuf/cxx/core.hpp>

#include <vector>

namespace gpubuf {

using ModuleInfo = gpubuf_module_info;
using ModuleEntry = gpubuf_module_entry;

inline ModuleInfo module_info() {
    return detail::get<ModuleInfo>(gpubuf_module_get_info);
}

/// Lists the module's buffers. Root sees every buffer, and other users their own.
inline std::vector<ModuleEntry> module_entries() {
    std::vector<ModuleEntry> entries;
    for (auto entry = detail::get<ModuleEntry>(gpubuf_module_next_entry); entry.id != 0;) {
        entries.push_back(entry);
        detail::check(gpubuf_module_next_entry(&entry));
    }
    return entries;
}

} // namespace gpubuf
