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
      most_open_{std::clamp<size_t>(ring.slots().size() / 2, 2, patience_frames)} {}

std::optional<Verdict> Assembler::add(const Datagram &datagram, int64_t now_ns) {
    if (!description_.filter.passes(datagram.sender)) {
        return Verdict::other_sender;
    }
    if (!packet_.parse_header(datagram.bytes)) {
        return Verdict::malformed;
    }
    const Sender sender{datagram.sender, datagram.port, packet_.ssrc};
    const bool is_video = packet_.type == description_.payload_type;
    if (is_video && sender != sender_ && !is_silent_) {
        return Verdict::other_sender;
    }
    if (!is_video || !packet_.parse_payload(raster_)) {
        for (OpenFrame &frame : open_) {
            frame.unusable_packets += sender == sender_ ? 1 : 0;
        }
        return is_video ? Verdict::malformed : Verdict::other_type;
    }
    if (sender == sender_ && is_in_step(now_ns)) {
        stray_.clear();
        return use(now_ns);
    }

    // One packet that is out of step may be an old copy. It takes a second to start a new stream.
    const bool follows_stray = !stray_.empty() && ahead_by(packet_.sequence, stray_sequence_) == 1;
    if (!is_silent_ && !follows_stray) {
        stray_.assign(datagram.bytes.begin(), datagram.bytes.end());
        stray_sequence_ = packet_.sequence;
        return Verdict::repeated_or_late;
    }
    if (!open_.empty()) {
        std::ranges::for_each(open_, [](OpenFrame &frame) { frame.is_given_up = true; });
        return std::nullopt;
    }
    const bool uses_stray = !is_silent_;
    const std::vector<uint8_t> stray = std::exchange(stray_, {});
    if (uses_stray) {
        packet_.parse_header(stray);
        packet_.parse_payload(raster_);
    }
    restart(sender);
    const Verdict verdict = use(now_ns);
    return uses_stray ? std::nullopt : std::optional{verdict};
}

int64_t Assembler::packet_time() const noexcept {
    return newest_time_ + static_cast<int32_t>(packet_.timestamp - newest_time_);
}

// A device may keep its address and SSRC when it restarts, but its clock then jumps.
bool Assembler::is_in_step(int64_t now_ns) const noexcept {
    const int64_t time = packet_time();
    const double step_ns = static_cast<double>(time - newest_time_) * 1e9 / description_.clock_rate;
    return step_ns > (is_silent_ ? 0 : -silence_ns) &&
           step_ns < static_cast<double>(now_ns - sent_after_ns_ + silence_ns) &&
           !(timeline_.is_before(time) && ahead_by(packet_.sequence, last_sequence_) > 0);
}

Verdict Assembler::use(int64_t now_ns) {
    const int64_t time = packet_time();
    OpenFrame *frame = frame_for(time, now_ns);
    if (frame == nullptr) {
        return Verdict::repeated_or_late;
    }
    heard_ns_ = now_ns;
    sent_after_ns_ = drained_ns_;
    is_silent_ = false;
    newest_time_ = std::max(newest_time_, time);
    largest_payload_ = std::max(largest_payload_, packet_.payload.size());
    for (auto older = open_.begin(); &*older != frame; ++older) {
        older->overdue_ns = older->overdue_ns.value_or(now_ns);
        older->is_given_up |= ++older->later_packets > patience_packets;
    }
    if (!place(*frame)) {
        return Verdict::repeated_or_late;
    }
    last_sequence_ = packet_.sequence;
    frame->fields[packet_.field].value().add(packet_.sequence, packet_.is_last);
    if (packet_.is_last && packet_.field == last_field()) {
        frame->overdue_ns = frame->overdue_ns.value_or(now_ns);
    }
    return Verdict::used;
}

void Assembler::restart(const Sender &sender) {
    const auto [frames, seconds] = ring_.format().frame_rate;
    sender_ = sender;
    newest_time_ = packet_.timestamp;
    largest_payload_ = 1;
    repeats_timestamps_ = false;
    row_numbers_ = RowNumbers{raster_};
    timeline_ = Timeline{frames != 0 ? int64_t{description_.clock_rate} * seconds / frames : 0};
}

// Finds the packet's frame, or opens it. Null if it is closed.
Assembler::OpenFrame *Assembler::frame_for(int64_t time, int64_t now_ns) {
    const unsigned side = packet_.field;
    const Field *ended = timeline_.is_after(time) ? nullptr : &timeline_.last().value();
    for (OpenFrame &frame : open_) {
        if (const auto &field = frame.fields[side]; field && field->time == time) {
            if (!field->has_ended_before(packet_.sequence)) {
                return &frame;
            }
            ended = &*frame.fields[frame.fields[1] ? 1 : 0];
        }
    }

    // GStreamer gives frames one timestamp if its own buffers have none.
    if (ended != nullptr) {
        const int ahead =
            timeline_.is_before(time) ? 0 : ahead_by(packet_.sequence, ended->highest);
        repeats_timestamps_ |= ahead == 1 && ended->marker && side == 0 &&
                               !packet_.segments.empty() && packet_.segments[0].line == 0 &&
                               packet_.segments[0].offset == 0;
        if (ahead <= 0 || !repeats_timestamps_) {
            return nullptr;
        }
    }

    // A second field's partner is the frame before it, and a first field's is the one after it.
    const Field field{time, packet_.sequence, packet_.sequence};
    const auto next = std::ranges::find_if(open_, [&](const OpenFrame &frame) {
        const Field &other = frame.earliest();
        return other.time != time ? other.time > time : ahead_by(other.lowest, field.lowest) > 0;
    });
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
        (timeline_.last() || &frame != &open_.front() || frame.coverage.start() != 0)) {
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

int64_t Assembler::fewest_packets() const noexcept {
    return static_cast<int64_t>((raster_.size() - 1) / largest_payload_ + 1);
}

// Having every byte is not enough. With packets missing among them, the bytes may be of two frames
// that share a timestamp, and so may two fields. With no marker, the sender's frames are taller.
bool Assembler::is_whole(const OpenFrame &frame) const noexcept {
    if (frame.coverage.start() != raster_.size() || frame.is_spoiled) {
        return false;
    }
    const int64_t slack = frame.unusable_packets + (repeats_timestamps_ ? 0 : fewest_packets() / 2);
    const auto is_one = [slack](const std::optional<Field> &field) {
        return !field || (field->span() <= field->count + slack &&
                          field->marker.value_or(field->highest) == field->highest);
    };
    const auto &[first, second] = frame.fields;
    const auto &last = frame.fields[last_field()];
    return last && last->marker && is_one(first) && is_one(second) &&
           (!first || !second || first->packets_until(*second) <= frame.unusable_packets);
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
    const bool is_good = is_whole(frame);
    lost_at_source_ += timeline_.close(frame.fields[0], frame.fields[1], is_good, fewest_packets());
    if (frame.has_begun && frame.slot) {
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
    drained_ns_ = now_ns;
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
