// SPDX-License-Identifier: MIT
// The writer's side of frames that early readers get while they are still arriving.
#include "base/error.hpp"
#include "ring/writer/writer.hpp"

namespace gpubuf::impl {

size_t Writer::progress_offset(size_t slot) const {
    if (memory_->progress) {
        return memory_->progress.offset(slot);
    }
    const char *refusal = "this ring's frames cannot arrive in parts: ";
    if (slots_->buffer().on_device()) {
        fail(GPUBUF_ERROR_UNSUPPORTED, refusal, "it is in device memory");
    }
    if (memory_->format.frame_size > ProgressWord::max_frame_size) {
        fail(GPUBUF_ERROR_UNSUPPORTED, refusal, "they have 2 GiB or more");
    }
    fail(GPUBUF_ERROR_UNSUPPORTED, refusal, "they fill their slots, and there was no room for ",
         "progress words after those; add ", ProgressWord::room,
         " bytes to the format's frame_size");
}

void Writer::begin(size_t slot, int64_t timestamp_ns) {
    (void)progress_offset(slot);
    auto lock = lock_spinning(mutex_);
    SlotEntry &entry = require(slot, SlotEvent::begin, "begin");
    const char *obstacle = table_.ties(slot).size() != 0
                               ? "it is tied to a stream, which its progress would not wait for"
                           : entry.loan == Loan::all
                               ? "an SDK has allocated its progress word with the frame"
                               : nullptr;
    if (obstacle != nullptr) {
        fail(GPUBUF_ERROR_INVALID, "cannot begin slot ", slot, ": ", obstacle);
    }

    entry.sequence = ordinary_.posted + queue_.size() + arriving_++;
    entry.apply(SlotEvent::begin);
    entry.begun_at_ns = timestamp_ns = resolve_timestamp(timestamp_ns);
    if (readers_.of(Audience::early) != 0) {
        post_early({.slot = static_cast<uint32_t>(slot),
                    .flags = 0,
                    .timestamp_ns = timestamp_ns,
                    .bytes_used = memory_->format.frame_size,
                    .total_lost_at_source = lost_at_source_,
                    .total_lost_to_stall = lost_to_stall_,
                    .plane_shifts = {}},
                   ControlSlot::arriving);
        lock.unlock();
        control()->frame_published.notify();
        control()->slot_released.notify(); // an offer may have been withdrawn
    }
}

// The store is under the lock, so that no thread can make it once the slot has another frame.
void Writer::advance(size_t slot, uint64_t bytes) {
    const auto lock = lock_spinning(mutex_);
    SlotEntry &entry = require(slot, SlotEvent::advance, "advance");
    if (bytes > memory_->format.frame_size) {
        fail(GPUBUF_ERROR_INVALID, "cannot advance to ", bytes, " bytes: a frame has at most ",
             memory_->format.frame_size);
    }
    if (bytes < entry.advanced) {
        fail(GPUBUF_ERROR_INVALID, "cannot advance to ", bytes, " bytes: the frame is at ",
             entry.advanced, ", and progress cannot go back");
    }
    entry.advanced = static_cast<uint32_t>(bytes);
    memory_->progress_word(slot).store(bytes);
}

void Writer::abandon(size_t slot) {
    const auto lock = lock_spinning(mutex_);
    if (require(slot, SlotEvent::abandon, "abandon").state() == SlotState::arriving) {
        cut(slot);
    }
}

void Writer::post_early(const Record &record, ControlSlot::Outcome outcome) noexcept {
    SlotEntry &entry = table_[record.slot];
    entry.given_early = readers_.of(Audience::early) & ~groups_.members();
    entry.early_number = early_.posted;
    ControlSlot &shared = control()[record.slot];
    shared.expected_sequence = entry.sequence;
    shared.outcome = outcome;
    post_to(Audience::early, record);
}

// The caller wakes frame_published.
void Writer::finish_early(const Record &record) noexcept {
    if ((table_[record.slot].given_early | table_[record.slot].queued_for) != 0) {
        control()[record.slot].outcome = ControlSlot::published;
        if (record.bytes_used != memory_->format.frame_size || is_damaged(record.flags)) {
            control()->frame_cut.notify();
        }
    }
}

// These readers will never take the frame, so they count it as dropped. If it is abandoned, before
// or after, the early ones must not count it again as lost at the source.
void Writer::note_unseen(SlotEntry &entry, ReaderSet readers) noexcept {
    readers &= readers_.of(Audience::early);
    if (entry.is_cut) {
        for_each_reader(readers,
                        [this](size_t id) { ++control()->mailboxes[id].abandoned_unseen; });
    } else {
        entry.unseen |= readers;
    }
}

// Abandons a frame that early readers follow. A pending one is cut only by a fault.
void Writer::cut(size_t slot) noexcept {
    SlotEntry &entry = table_[slot];
    if (entry.state() == SlotState::arriving) {
        entry.apply(SlotEvent::abandon);
        --arriving_;
    }
    ++lost_at_source_;
    entry.is_cut = true;
    groups_.take_back(slot);
    ReaderSet unseen = std::exchange(entry.unseen, 0);
    if (early_.newest_slot == slot) {
        const ReaderSet untaken = readers_.withdraw(entry.given_early & readers_.latest());
        entry.given &= ~untaken;
        unseen |= untaken;
    }
    note_unseen(entry, unseen);
    control()[slot].outcome = ControlSlot::abandoned;
    control()->frame_cut.notify();
    control()->frame_published.notify();
}

} // namespace gpubuf::impl
