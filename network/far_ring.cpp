// SPDX-License-Identifier: MIT
#include "network/far_ring.hpp"

#include <slot_count.hpp>

namespace gpubuf::network {
namespace {

Ring make_ring(const Format &format, uint32_t slots, bool is_live) {
    if (format.frame_size > max_frame_size) {
        fail(GPUBUF_ERROR_LIMIT, "a frame has ", size_text(format.frame_size),
             ", and a link carries at most ", size_text(max_frame_size));
    }
    return {format,
            slots != 0 ? slots : usual_slot_count(format.frame_size),
            {.label = "gpubuf receive"},
            {.meta_size = GPUBUF_MAX_META_SIZE, .live = is_live}};
}

uint64_t word_offset(const RingSlot &slot) try {
    return slot.progress_offset();
} catch (const Error &) {
    return 0; // the ring has no progress words
}

} // namespace

// A group's frame has gone to this machine alone, so its ring must not drop it.
FarRing::FarRing(const Describe &description, uint32_t slots, Totals &totals)
    : flow_{description.flow}, is_live_{description.is_live != 0 && flow_ != Flow::on_demand},
      ring_{make_ring(description.format, slots, is_live_)},
      window_{flow_ == Flow::ahead
                  ? std::min(static_cast<size_t>(ring_.stats().slot_count / 2), max_credits)
                  : 1},
      totals_{totals} {
    if (flow_ > Flow::on_demand) {
        throw LinkLost{"the sender asked for the unknown flow ", static_cast<uint32_t>(flow_)};
    }
}

// A source that is not live pauses while it has no reader, and so does this.
bool FarRing::is_wanted() const {
    if (flow_ != Flow::on_demand) {
        return is_live_ || ring_.wait_for_readers(1, 0s);
    }
    return ring_.wait_for_readers(1, 0s) &&
           std::ranges::none_of(ring_.readers(), [](const ReaderInfo &reader) {
               return reader.mode == GPUBUF_READ_EVERY && reader.pending != 0;
           });
}

std::optional<Credit> FarRing::grant() {
    auto slot = awaits_readers() && is_wanted() ? ring_.try_acquire() : std::nullopt;
    if (!slot) {
        return std::nullopt;
    }
    const Credit credit{
        .slot = slot->index(),
        .key = 0,
        .address = static_cast<uint64_t>(slot->host().data() - ring_.buffer().host().data()),
        .word_address = word_offset(*slot),
        .published = published_};
    granted_.emplace(credit.slot, Granted{std::move(*slot)});
    return credit;
}

FarRing::Granted &FarRing::find(uint64_t slot) {
    const auto found = granted_.find(slot);
    if (found == granted_.end()) {
        throw LinkLost{"the sender used slot ", slot, ", which it was not granted"};
    }
    return found->second;
}

void FarRing::begin(const Begin &message) {
    Granted &granted = find(message.slot);
    granted.slot.begin(message.timestamp_ns);
    granted.has_begun = true;
}

// For a frame that has not begun, the message only shows that a slow link is alive.
void FarRing::advance(const Progress &message) {
    if (Granted &granted = find(message.slot); granted.has_begun) {
        granted.slot.advance(message.bytes);
    }
}

void FarRing::publish(const Publish &message, Bytes meta) {
    if (message.bytes_used > ring_.format().frame_size) {
        throw LinkLost{"the sender published ", message.bytes_used, " bytes, in a frame of ",
                       ring_.format().frame_size};
    }
    find(message.slot)
        .slot.publish({.timestamp_ns = message.timestamp_ns,
                       .bytes_used = message.bytes_used,
                       .damaged = message.is_damaged != 0,
                       .lost_at_source = message.lost_at_source,
                       .lost_to_stall = message.lost_to_stall,
                       .meta = meta,
                       .bottom_field = message.is_bottom_field != 0,
                       .plane_shifts = message.plane_shifts});
    granted_.erase(message.slot);
    ++published_;
    count(totals_, message);
    if (!is_live_ && !ring_.wait_for_readers(1, 0s)) { // the last one has left since the grant
        --totals_.frames;
        ++totals_.lost;
    }
}

void FarRing::abandon(const Abandon &message) {
    totals_.lost += find(message.slot).has_begun ? 1 : 0;
    granted_.erase(message.slot);
}

} // namespace gpubuf::network
