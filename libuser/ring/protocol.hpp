// SPDX-License-Identifier: MIT
// The handshake on a ring's socket, one message at a time:
//
//   reader: Hello   writer: Offer, with two fds; or a Reply that refuses
//   reader: Join    writer: Reply
//
// The reader maps and registers the memory between the two, before it can hold anyone up. After
// that the writer sends only wake-up bytes, and the reader nothing.
//
// Hello and Verdict stay the same in every version, so that a mismatch can be named.
#pragma once

#include "ring/subscription.hpp"

#include <type_traits>

namespace gpubuf::impl {

inline constexpr uint64_t protocol_magic = 0x6675'6275'7067; // "gpubuf"
inline constexpr uint64_t protocol_version = 1;

struct Hello {
    uint64_t magic = protocol_magic;
    uint64_t version = protocol_version;
};

struct Verdict {
    enum Code : uint64_t { accepted, wrong_version, not_allowed, full };

    Hello writer{};
    Code code = accepted;
};

/// Comes with the frames, read-only, and then the control block.
struct Offer {
    Verdict verdict{};
    uint64_t slot_count = 0;
    uint64_t stride = 0;
    uint64_t segment_size = 0;
    uint64_t mapped_size = 0;
    uint64_t id = 0;
    int32_t backend = 0;
    int32_t node = 0;
    gpubuf_format format{};
};

struct Join {
    uint64_t mode = GPUBUF_READ_EVERY;
};

/// With full, a reader ID other than 0 says that the writer is out of fds, and not of IDs.
struct Reply {
    Verdict verdict{};
    Admission admission{};
};

// No padding to leak, and the same for 32-bit and 64-bit processes.
static_assert(std::has_unique_object_representations_v<Offer> && sizeof(Offer) == 520);
static_assert(std::has_unique_object_representations_v<Reply> && sizeof(Reply) == 56);

} // namespace gpubuf::impl
