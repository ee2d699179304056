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
    /// starts a new stream, which takes several steps; add it again then.
    std::optional<Verdict> add(const Datagram &datagram, int64_t now_ns);

    /// Publishes the oldest frame, if it is whole or has been given up.
    bool publish_one();

    /// Gives the early readers the rows that have become final.
    void advance();

    /// For when every packet that came before this time has been added. Gives up on what is
    /// overdue.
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
        int64_t unusable_packets = 0; // of its sender, which may have had sequence numbers

        [[nodiscard]] const Field &earliest() const {
            return (fields[0] ? fields[0] : fields[1]).value();
        }
    };

    [[nodiscard]] unsigned last_field() const noexcept { return raster_.is_interlaced ? 1 : 0; }
    [[nodiscard]] int64_t fewest_packets() const noexcept; // in a frame
    [[nodiscard]] int64_t packet_time() const noexcept;
    [[nodiscard]] bool is_in_step(int64_t now_ns) const noexcept;
    Verdict use(int64_t now_ns);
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
    int64_t drained_ns_ = 0;

    // Of the current sender.
    std::optional<Sender> sender_;
    int64_t heard_ns_ = 0;
    int64_t sent_after_ns_ = 0; // that packet may have waited in the socket since then
    uint16_t last_sequence_ = 0;
    std::vector<uint8_t> stray_; // the last packet, if it was out of step
    uint16_t stray_sequence_ = 0;
    bool repeats_timestamps_ = false;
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
