// SPDX-License-Identifier: MIT
// Puts one sender's packets together in a ring's slots, and publishes the frames in order.
#pragma once

#include "rtp/coverage.hpp"
#include "rtp/row_numbers.hpp"
#include "rtp/sdp.hpp"
#include "rtp/timeline.hpp"

#include <deque>

namespace gpubuf::sources::rtp {

struct Datagram {
    Address sender;
    uint16_t port;
    Bytes bytes;
};

enum class Verdict { used, repeated_or_late, malformed, other_type, other_sender };

class Assembler {
public:
    /// Another sender is heard only after this much silence.
    static constexpr int64_t silence_ns = 1'000'000'000;

    Assembler(const Description &description, Ring &ring);

    /// Before each call, call publish_one() until it returns false. Returns nothing if the packet
    /// starts a new stream while frames of the old one are open: those are given up, so add it
    /// again.
    std::optional<Verdict> add(const Datagram &datagram, int64_t now_ns);

    /// Publishes the oldest frame, if it is whole or has been given up.
    bool publish_one();

    /// Gives the early readers the rows that have become final.
    void advance();

    /// Gives up on what should have come by this time.
    void expire(int64_t now_ns) noexcept;

    /// Of the newest frame so far, while more of it is to come.
    struct Pace {
        double ns_a_byte;
        uint32_t bytes_left;
    };
    [[nodiscard]] std::optional<Pace> pace(int64_t now_ns) const noexcept;

private:
    struct Sender {
        Address address;
        uint16_t port;
        uint32_t ssrc;

        bool operator==(const Sender &) const = default;
    };

    struct OpenFrame {
        std::array<std::optional<Field>, 2> fields;
        std::optional<RingSlot> slot; // none if the readers held them all
        Coverage coverage;
        int64_t began_ns = 0;
        uint32_t advanced = 0;
        bool has_begun = false;
        bool is_spoiled = false; // some of its rows may be in the wrong place
        bool is_given_up = false;
        std::optional<int64_t> overdue_ns; // since its last packet, or a later frame's, has come
        unsigned later_packets = 0;

        [[nodiscard]] const Field &earliest() const {
            return (fields[0] ? fields[0] : fields[1]).value();
        }
    };

    [[nodiscard]] bool continues(int64_t time, int64_t now_ns) const noexcept;
    void restart(const Sender &sender);
    OpenFrame *frame_for(int64_t time, int64_t now_ns);
    bool place(OpenFrame &frame);
    [[nodiscard]] bool is_whole(const OpenFrame &frame) const noexcept;
    void close_oldest();

    const Description &description_;
    Ring &ring_;
    const Raster raster_;
    const size_t most_open_;
    Packet packet_;

    // Of the current sender.
    std::optional<Sender> sender_;
    int64_t heard_ns_ = 0;
    bool is_silent_ = true;
    int64_t newest_time_ = 0;
    size_t largest_payload_ = 1;
    RowNumbers row_numbers_{raster_};
    Timeline timeline_{0};
    std::deque<OpenFrame> open_; // oldest first

    uint64_t lost_at_source_ = 0; // since the last frame that was published
    uint64_t lost_to_stall_ = 0;
    int64_t last_timestamp_ns_ = 0;
};

} // namespace gpubuf::sources::rtp
