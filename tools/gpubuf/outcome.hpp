// SPDX-License-Identifier: MIT
// The exit codes. Scripts rely on both their numbers and their names.
#pragma once

#include <gpubuf/c/core.h>

#include <array>
#include <cstddef>

namespace tool {

enum class Outcome { ok, failed, usage, missing, permission, no_memory, limit };

inline const char *name(Outcome outcome) {
    constexpr std::array names{"ok",         "failed",    "usage", "missing",
                               "permission", "no_memory", "limit"};
    return names.at(static_cast<size_t>(outcome));
}

inline Outcome outcome_of(gpubuf_status status) {
    switch (status) {
    case GPUBUF_ERROR_INVALID:
        return Outcome::usage;
    case GPUBUF_ERROR_UNSUPPORTED:
    case GPUBUF_ERROR_NO_GPU:
        return Outcome::missing;
    case GPUBUF_ERROR_PERMISSION:
        return Outcome::permission;
    case GPUBUF_ERROR_NO_MEMORY:
        return Outcome::no_memory;
    case GPUBUF_ERROR_LIMIT:
        return Outcome::limit;
    default:
        return Outcome::failed;
    }
}

} // namespace tool
