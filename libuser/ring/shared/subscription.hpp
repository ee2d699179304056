// SPDX-License-Identifier: MIT
// What a reader is given, wherever its writer is.
#pragma once

#include "base/private_fd.hpp"
#include "ring/shared/metadata.hpp"
#include "ring/shared/protocol.hpp"

#include <memory>

namespace gpubuf::impl {

/// A ring's memory in this process.
struct RingMemory {
    gpubuf_format format;
    size_t stride;
    std::shared_ptr<const Buffer> buffer;
    Control control;
    Metadata metadata;
    ProgressLayout progress;
    Pace pace;

    [[nodiscard]] ProgressWord progress_word(size_t slot) const noexcept {
        return ProgressWord{buffer->host(progress.offset(slot))};
    }
};

inline Audience audience_of(const gpubuf_reader_options &options) noexcept {
    return (options.flags & GPUBUF_READER_EARLY) != 0 ? Audience::early : Audience::ordinary;
}

inline std::string_view or_empty(const char *name) noexcept {
    return name != nullptr ? name : "";
}

inline bool is_member(const gpubuf_reader_options &options) noexcept {
    return options.group != nullptr;
}

inline std::chrono::nanoseconds spin_of(const gpubuf_reader_options &options) noexcept {
    return std::chrono::nanoseconds{options.spin_ns < 0 ? INT64_MAX : options.spin_ns};
}

class Writer;

struct Subscription {
    std::shared_ptr<const RingMemory> memory;
    Admission admission{};
    PrivateFd socket{};               // carries wake-up bytes, and hangs up when a side dies
    std::shared_ptr<Writer> writer{}; // if it is in this process
};

} // namespace gpubuf::impl
