// SPDX-License-Identifier: MIT
// What a reader is given, wherever its writer is.
#pragma once

#include "buffer.hpp"
#include "os/private_fd.hpp"
#include "ring/control.hpp"

#include <memory>

namespace gpubuf::impl {

/// A ring's memory in this process.
struct RingMemory {
    gpubuf_format format;
    size_t stride;
    std::shared_ptr<const Buffer> buffer;
    Control control;
};

/// A reader's ID, and the ring's counts when it joined. Part of the protocol.
struct Admission {
    uint64_t reader_id;
    uint64_t first_sequence;
    uint64_t total_lost_at_source;
    uint64_t total_lost_to_stall;
};

class Writer;

struct Subscription {
    std::shared_ptr<const RingMemory> memory;
    Admission admission{};
    PrivateFd socket{};               // carries wake-up bytes, and hangs up when a side dies
    std::shared_ptr<Writer> writer{}; // if it is in this process
};

} // namespace gpubuf::impl
