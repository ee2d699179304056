// SPDX-License-Identifier: MIT
#include "rtp/assembler.hpp"

#include <streaming_copy.hpp>

namespace gpubuf::sources::rtp {
namespace {

// A frame waits for a packet that others have overtaken until one of these has passed.
constexpr unsigned patience_packets = 256;
constexpr int64_t patience_ns = 50'000'000;
constexpr size_t patience_frames = 4;

} // namespace

Assembler::Assembler(const Description &description, Ring &ring)
    : description_{description}, ring_{ring}, raster_{ring.format()},
      most_open_{std::clamp<size_t>(ring.slots().size() / 2, 1, patience_frames)} {}

std::optional<Verdict> Assembler::add(const Datagram &datagram, int64_t now_ns) {
    if (!description_.filter.passes(datagram.sender)) {
        return Verdict::other_sender;
    }
    if (!packet_.parse_header(datagram.bytes)) {
        return Verdict::malformed;
    }
    if (packet_.type != description_.payload_type) {
        return Verdict::other_type;
    }
    const Sender sender{datagram.sender, datagram.port, packet_.ssrc};
    if (sender != sender_ && !is_silent_) {
        return Verdict::other_sender;
    }
    if (!packet_.parse_payload(raster_)) {
        return Verdict::malformed;
    }

    int64_t time = newest_time_ + static_cast<int32_t>(packet_.timestamp - newest_time_);
    if (sender != sender_ || !continues(time, now_ns)) {
        if (!open_.empty()) {
            std::ranges::for_each(open_, [](OpenFrame &frame) { frame.is_given_up = true; });
            return std::nullopt;
        }
        restart(sender);
        time = newest_time_;
    }
    OpenFrame *frame = frame_for(time, now_ns);
    if (frame == nullptr) {
        return Verdict::repeated_or_late;
    }
    heard_ns_ = now_ns;
    is_silent_ = false;
    newest_time_ = std::max(newest_time_, time);
    largest_payload_ = std::max(largest_payload_, packet_.payload.size());

    for (auto older = open_.begin(); &*older != frame; ++older) {
        older->overdue_ns = older->overdue_ns.value_or(now_ns);
        older->is_given_up |= ++older->later_packets > patience_packets;
    }
    if (packet_.is_last && packet_.field == (raster_.is_interlaced ? 1 : 0)) {
        frame->overdue_ns = frame->overdue_ns.value_or(now_ns);
    }
    return place(*frame) ? Verdict::used : Verdict::repeated_or_late;
}

// A device may keep its address and SSRC when it restarts, but its clock then jumps.
bool Assembler::continues(int64_t time, int64_t now_ns) const noexcept {
    const double step_ns = static_cast<double>(time - newest_time_) * 1e9 / description_.clock_rate;
    return step_ns > (is_silent_ ? 0 : -silence_ns) &&
           step_ns < static_cast<double>(now_ns - heard_ns_ + silence_ns);
}

void Assembler::restart(const Sender &sender) {
    const auto [frames, seconds] = ring_.format().frame_rate;
    sender_ = sender;
    newest_time_ = packet_.timestamp;
    largest_payload_ = 1;
    row_numbers_ = RowNumbers{raster_};
    timeline_ = Timeline{frames != 0 ? int64_t{description_.clock_rate} * seconds / frames : 0};
}

// Finds the packet's frame, or opens it, and notes the packet in its field. Null if it is closed.
Assembler::OpenFrame *Assembler::frame_for(int64_t time, int64_t now_ns) {
    const unsigned side = packet_.field;
    for (OpenFrame &frame : open_) {
        if (auto &field = frame.fields[side]; field && field->time == time) {
            field->add(packet_.sequence);
            return &frame;
        }
    }
    if (timeline_.has_closed(time)) {
        return nullptr;
    }

    // A second field's partner is the frame before it, and a first field's is the one after it.
    const Field field{time, packet_.sequence, packet_.sequence};
    const auto next = std::ranges::find_if(
        open_, [&](const OpenFrame &frame) { return frame.earliest().time >= time + side; });
    if (side == 0 ? next != open_.end() : next != open_.begin()) {
        auto &[first, second] = (next - side)->fields;
        if (!(side == 0 ? first : second) &&
            timeline_.may_pair(first.value_or(field), second.value_or(field))) {
            (side == 0 ? first : second) = field;
            return &*(next - side);
        }
    }
    OpenFrame &frame = *open_.emplace(next);
    frame.fields[side] = field;
    frame.began_ns = now_ns;
    frame.slot = ring_.try_acquire();
    return &frame;
}

// Returns whether the packet had anything new.
bool Assembler::place(OpenFrame &frame) {
    if (row_numbers_.learn(packet_)) {
        for (OpenFrame &one : open_) { // only the very first row has one number in both ways
            one.is_spoiled |= one.coverage.reach() > raster_.row_size;
        }
    }
    bool is_new = packet_.segments.empty();
    for (const Segment &segment : packet_.segments) {
        const auto size = static_cast<uint32_t>(segment.bytes.size());
        if (const auto at = row_numbers_.place(segment, packet_.field);
            at && frame.coverage.add({*at, *at + size})) {
            is_new = true;
            if (frame.slot) {
                streaming_copy(frame.slot->host<uint8_t>().data() + *at, segment.bytes.data(),
                               size);
            }
        }
    }

    // A sender's first frame is no loss if it was joined in the middle, so readers do not see it.
    if (!frame.has_begun &&
        (timeline_.has_closed_any() || &frame != &open_.front() || frame.coverage.start() != 0)) {
        frame.has_begun = true;
        if (frame.slot) {
            frame.slot->begin(frame.began_ns);
        }
    }
    return is_new;
}

void Assembler::advance() {
    for (OpenFrame &frame : open_) {
        const uint32_t rows = frame.coverage.start() / raster_.row_size * raster_.row_size;
        if (frame.slot && !frame.is_spoiled && rows > frame.advanced) {
            frame.slot->advance(frame.advanced = rows);
        }
    }
}

// Two fields with packets missing between them are of different frames.
bool Assembler::is_whole(const OpenFrame &frame) const noexcept {
    const auto &[first, second] = frame.fields;
    return frame.coverage.start() == raster_.size() && !frame.is_spoiled &&
           (!first || !second || first->packets_until(*second) == 0);
}

bool Assembler::publish_one() {
    while (!open_.empty()) {
        const OpenFrame &oldest = open_.front();
        if (!oldest.is_given_up && open_.size() <= most_open_ && !is_whole(oldest)) {
            break;
        }
        const bool is_seen = oldest.has_begun && oldest.slot;
        close_oldest();
        if (is_seen) {
            return true;
        }
    }
    return false;
}

void Assembler::close_oldest() {
    OpenFrame &frame = open_.front();
    const auto fewest_packets = static_cast<int64_t>((raster_.size() - 1) / largest_payload_ + 1);
    lost_at_source_ += timeline_.close(frame.fields[0], frame.fields[1], fewest_packets);
    if (frame.has_begun && frame.slot) {
        const bool is_good = is_whole(frame);
        frame.slot->advance(frame.advanced = is_good ? raster_.size() : frame.advanced);
        uint8_t *pixels = frame.slot->host<uint8_t>().data();
        frame.coverage.for_each_gap(raster_.size(), [pixels](Coverage::Run gap) {
            std::fill(pixels + gap.begin, pixels + gap.end, 0); // over an older frame's pixels
        });
        const gpubuf_rtp_meta meta{static_cast<uint32_t>(frame.earliest().time),
                                   sender_.value().ssrc};
        last_timestamp_ns_ = std::max(frame.began_ns, last_timestamp_ns_ + 1);
        frame.slot->publish(
            {.timestamp_ns = last_timestamp_ns_,
             .bytes_used = frame.is_spoiled ? frame.advanced : frame.coverage.start(),
             .damaged = !is_good,
             .lost_at_source = std::exchange(lost_at_source_, 0),
             .lost_to_stall = std::exchange(lost_to_stall_, 0),
             .meta = std::as_bytes(std::span{&meta, 1})});
    } else if (frame.has_begun) {
        ++lost_to_stall_;
    }
    open_.pop_front();
}

void Assembler::expire(int64_t now_ns) noexcept {
    is_silent_ |= now_ns - heard_ns_ >= silence_ns;
    for (OpenFrame &frame : open_) {
        frame.is_given_up |=
            is_silent_ || now_ns - frame.overdue_ns.value_or(now_ns) >= patience_ns;
    }
}

std::optional<Assembler::Pace> Assembler::pace(int64_t now_ns) const noexcept {
    const uint32_t reach = open_.empty() ? 0 : open_.back().coverage.reach();
    if (reach == 0 || reach == raster_.size()) {
        return std::nullopt;
    }
    return Pace{static_cast<double>(now_ns - open_.back().began_ns) / reach,
                raster_.size() - reach};
}

} // namespace gpubuf::sources::rtp
