// SPDX-License-Identifier: MIT
// The handshake on a ring's socket, one message at a time:
//
//   reader: Hello   writer: Offer, with fds; or a Reply that refuses
//   reader: Join    writer: Reply
//
// The reader maps and registers the memory between the two, before it can hold anyone up. After
// that the writer sends only wake-up bytes, and the reader nothing.
//
// Hello and Verdict stay the same in every version, so that a mismatch can be named. A writer
// answers in the version of the Hello. A version 1 writer refuses version 2, and the reader then
// connects again as version 1.
//
// In place of Hello, a Query asks for a gpubuf_ring_report. The writer sends that and hangs up.
//
// Version 2 is meant to be the last. A new feature gets a bit, and may add fields at the end of
// OfferV2 and JoinV2, or fds after the others. Each side ignores what it does not know.
#pragma once

#include "cuda/api.hpp"
#include "ring/control.hpp"
#include "ring/progress_word.hpp"

#include <type_traits>

namespace gpubuf::impl {

inline constexpr uint64_t protocol_magic = 0x6675'6275'7067; // "gpubuf"
inline constexpr uint64_t protocol_version = 2;

enum Feature : uint64_t {
    feature_device_memory = 1 << 0, // the frames' fd is from cuMemExportToShareableHandle
    feature_metadata = 1 << 1,      // the third fd has each frame's metadata
    feature_early = 1 << 2,         // the control block serves early readers
    feature_skipping = 1 << 3,      // the writer may move a reader's cursor, or withdraw its offer
};

inline constexpr uint64_t known_features =
    feature_device_memory | feature_metadata | feature_early | feature_skipping;

struct Hello {
    uint64_t magic = protocol_magic;
    uint64_t version = 1;
};

/// A version 1 writer refuses this as a wrong version.
struct Query {
    static constexpr uint64_t query_magic = 0x3f'6675'6275'7067; // "gpubuf?"

    Hello hello{.magic = query_magic, .version = protocol_version};
};

struct Verdict {
    enum Code : uint64_t { accepted, wrong_version, not_allowed, full };

    Hello writer{};
    Code code = accepted;
};

/// All of version 1's offer. It comes with the frames, read-only, and then the control block.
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

struct OfferV2 {
    Offer ring{};
    uint64_t features = 0; // that this ring has
    uint64_t required = 0; // those of them that a reader must know, or leave
    uint64_t meta_size = 0;
    cuda::Uuid gpu{}; // of device memory
    ProgressLayout progress{};
};

struct Join {
    uint64_t mode = GPUBUF_READ_EVERY;
};

struct JoinV2 {
    Join join{};
    uint64_t features = 0; // those offered that this reader uses; feature_early makes it early
    std::array<char, GPUBUF_MAX_NAME_SIZE> name{};
};

/// A reader's ID, and the ring's counts when it joined.
struct Admission {
    uint64_t reader_id;
    uint64_t first_sequence;
    uint64_t total_lost_at_source;
    uint64_t total_lost_to_stall;
};

/// With `full`, a reader ID other than 0 says that the writer is out of fds, and not of IDs.
struct Reply {
    Verdict verdict{};
    Admission admission{};
};

struct QueryReply {
    Verdict verdict{};
    gpubuf_ring_report report{};
};

// No padding to leak, and the same for 32-bit and 64-bit processes.
static_assert(std::has_unique_object_representations_v<Offer> && sizeof(Offer) == 520);
static_assert(std::has_unique_object_representations_v<OfferV2> && sizeof(OfferV2) == 576);
static_assert(std::has_unique_object_representations_v<Reply> && sizeof(Reply) == 56);
static_assert(std::has_unique_object_representations_v<QueryReply> && sizeof(QueryReply) == 7792);

} // namespace gpubuf::impl
