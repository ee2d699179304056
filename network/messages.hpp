// SPDX-License-Identifier: MIT
// The messages on a link, which carries one ring. They arrive in order, and each after the pixels
// that were written before it.
//
//   sender:   Describe, then for each frame [Begin] Progress... Publish or Abandon, then End
//   receiver: a Credit for each slot that may be written; End, to confirm the sender's or to refuse
//
// The receiver also sends a Ping four times a second, which the sender answers with a Pong.
#pragma once

#include "network/commands.hpp"

#include <error.hpp>
#include <gpubuf/gpubuf.hpp>

#include <bit>
#include <cstring>
#include <variant>

namespace gpubuf::network {

using namespace impl;
using namespace std::chrono_literals;

using Bytes = std::span<const std::byte>;
using Clock = std::chrono::steady_clock;

/// Raise it with any change to the messages here or to the handshake.
inline constexpr uint32_t link_version = 1;

inline constexpr uint64_t max_frame_size = uint64_t{1} << 30;
inline constexpr size_t max_credits = 8;
inline constexpr size_t max_message_size = GPUBUF_MAX_META_SIZE + 128;

/// The link is no longer of use. Another may be.
struct LinkLost : std::runtime_error {
    template <class... Parts>
    explicit LinkLost(const char *start, const Parts &...parts)
        : std::runtime_error{concat(start, parts...)} {}
};

/// When the receiver grants slots.
enum class Flow : uint32_t {
    ahead,      // several at once, so that the link stays busy
    one_by_one, // so that no frame grows old on a slow link
    on_demand,  // one, when its readers have no frame left to take
};

struct Describe {
    gpubuf_format format;
    uint32_t is_live;
    Flow flow;
};

struct Credit {
    uint64_t slot;
    uint64_t key;
    uint64_t address;
    uint64_t word_address; // of the slot's progress word; 0 if the frame cannot begin early
    uint64_t published;    // how many Publish messages have come
};

struct Begin {
    uint64_t slot;
    int64_t timestamp_ns;
};

struct Progress {
    uint64_t slot;
    uint64_t bytes;
};

/// The frame's metadata follows it.
struct Publish {
    uint64_t slot;
    int64_t timestamp_ns;
    uint64_t bytes_used;
    uint64_t lost_at_source;
    uint64_t lost_to_stall;
    uint32_t is_damaged;
    uint32_t is_bottom_field;
    std::array<uint32_t, GPUBUF_MAX_PLANES> plane_shifts;
};

struct Abandon {
    uint64_t slot;
};

/// The text of the error follows it.
struct End {
    int32_t status;
};

struct Ping {
    int64_t receiver_ns;
    uint64_t published;
};

struct Pong {
    int64_t receiver_ns;
    int64_t sender_ns;
};

/// On the wire: the index of the alternative in one byte, its fields, and then the tail.
struct Message {
    using Head = std::variant<Describe, Credit, Begin, Progress, Publish, Abandon, End, Ping, Pong>;

    Head head;
    Bytes tail{};

    /// `room` has max_message_size bytes. Returns how many it used.
    size_t encode(std::byte *room) const;

    /// Throws LinkLost. The tail points into `bytes`.
    static Message decode(Bytes bytes);

    [[nodiscard]] std::string_view text() const noexcept {
        return {reinterpret_cast<const char *>(tail.data()), tail.size()};
    }
};

/// Structs go on the wire as they are, so they must be the same on every machine.
template <class T>
concept Plain =
    std::has_unique_object_representations_v<T> && std::endian::native == std::endian::little;

template <Plain T> Bytes bytes_of(const T &value) noexcept {
    return std::as_bytes(std::span{&value, 1});
}

/// Nothing if there are too few bytes.
template <Plain T> std::optional<T> start_of(Bytes bytes) noexcept {
    if (bytes.size() < sizeof(T)) {
        return std::nullopt;
    }
    T value{};
    std::memcpy(&value, bytes.data(), sizeof value);
    return value;
}

/// Adds a published frame.
inline void count(Totals &totals, const Publish &frame) noexcept {
    ++totals.frames;
    totals.damaged += frame.is_damaged != 0 ? 1 : 0;
    totals.lost += frame.lost_at_source + frame.lost_to_stall;
    totals.bytes += frame.bytes_used;
}

/// An End for an error.
Message ending(const Error &error) noexcept;

/// The error in an End whose status is not GPUBUF_OK. Throws LinkLost if there is no such status.
Error error_in(const End &end, std::string_view text);

inline int64_t now_ns() noexcept {
    return std::chrono::nanoseconds{Clock::now().time_since_epoch()}.count();
}

} // namespace gpubuf::network
