// SPDX-License-Identifier: MIT
// The handshake on a ring's socket, one message at a time:
//
//   reader: Hello   writer: Offer, with fds; or a Reply that refuses
//   reader: Join    writer: Reply
//
// The reader maps and registers the memory between the two, before it can hold anyone up. After
// that the writer sends only wake-up bytes, and the reader nothing.
//
// In place of Hello, a Query asks for a gpubuf_ring_report. The writer sends that and hangs up.
#pragma once

#include "cuda/api.hpp"
#include "ring/shared/control.hpp"
#include "ring/shared/progress_word.hpp"

#include <type_traits>

namespace gpubuf::impl {

inline constexpr uint64_t protocol_magic = 0x6675'6275'7067; // "gpubuf"

/// Both sides must have the same one. Raise it with any change to these messages or to the control
/// block. Hello and Verdict never change, so that a mismatch can be named.
inline constexpr uint64_t protocol_version = 4;

struct Hello {
    uint64_t magic = protocol_magic;
    uint64_t version = protocol_version;
};

struct Query {
    static constexpr uint64_t query_magic = 0x3f'6675'6275'7067; // "gpubuf?"

    Hello hello{.magic = query_magic};
};

struct Verdict {
    enum Code : uint64_t { accepted, wrong_version, not_allowed, full, out_of_fds, unlike_group };

    Hello writer{};
    Code code = accepted;
};

/// What a ring does about a reader that is behind.
enum class Pace : uint64_t {
    waits,
    skips, // after a stall timeout, by moving the reader's cursor or withdrawing its offer
    live,  // in the same way, but at once
};

/// It comes with the fds of the frames, the control block and any metadata. The frames' fd is
/// read-only, or for device memory, from cuMemExportToShareableHandle.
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
    Pace pace = Pace::waits;
    uint64_t meta_size = 0;
    cuda::Uuid gpu{}; // of device memory
    ProgressLayout progress{};
};

struct Join {
    uint32_t mode = GPUBUF_READ_EVERY;
    Audience audience = Audience::ordinary;
    std::array<char, GPUBUF_MAX_NAME_SIZE> name{};
    std::array<char, GPUBUF_MAX_NAME_SIZE> group{};
};

/// A reader's ID, and the ring's counts when it joined.
struct Admission {
    uint64_t reader_id;
    uint64_t first_sequence;
    uint64_t total_lost_at_source;
    uint64_t total_lost_to_stall;
};

struct Reply {
    Verdict verdict{};
    Admission admission{};
};

struct QueryReply {
    Verdict verdict{};
    gpubuf_ring_report report{};
};

// No padding to leak, and the same for 32-bit and 64-bit processes.
static_assert(std::has_unique_object_representations_v<Offer> && sizeof(Offer) == 560);
static_assert(std::has_unique_object_representations_v<Join> && sizeof(Join) == 136);
static_assert(std::has_unique_object_representations_v<Reply> && sizeof(Reply) == 56);
static_assert(std::has_unique_object_representations_v<QueryReply> && sizeof(QueryReply) == 9856);

} // namespace gpubuf::impl
