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
    require_unpublished(slot, "begin");
    SlotTable::State &state = states_[slot];
    const char *obstacle = state.arriving ? "it has begun already"
                           : states_.ties(slot).size() != 0
                               ? "it is tied to a stream, which its progress would not wait for"
                           : state.loan == Loan::all
                               ? "an SDK has allocated its progress word with the frame"
                               : nullptr;
    if (obstacle != nullptr) {
        fail(GPUBUF_ERROR_INVALID, "cannot begin slot ", slot, ": ", obstacle);
    }

    state.sequence = ordinary_.posted + queue_.size() + arriving_++;
    state.arriving = true;
    state.begun_at_ns = timestamp_ns;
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
    require_unpublished(slot, "advance");
    SlotTable::State &state = states_[slot];
    if (!state.arriving) {
        fail(GPUBUF_ERROR_INVALID, "cannot advance slot ", slot, ": call begin first");
    }
    if (bytes > memory_->format.frame_size) {
        fail(GPUBUF_ERROR_INVALID, "cannot advance to ", bytes, " bytes: a frame has at most ",
             memory_->format.frame_size);
    }
    if (bytes < state.advanced) {
        fail(GPUBUF_ERROR_INVALID, "cannot advance to ", bytes, " bytes: the frame is at ",
             state.advanced, ", and progress cannot go back");
    }
    state.advanced = static_cast<uint32_t>(bytes);
    memory_->progress_word(slot).store(bytes);
}

void Writer::abandon(size_t slot) {
    const auto lock = lock_spinning(mutex_);
    require_acquired(slot, "abandon");
    if (!states_[slot].published) {
        cut(slot);
    }
}

void Writer::post_early(const Record &record, ControlSlot::Outcome outcome) noexcept {
    SlotTable::State &state = states_[record.slot];
    state.given_early = readers_.of(Audience::early);
    state.early_number = early_.posted;
    ControlSlot &shared = control()[record.slot];
    shared.expected_sequence = state.sequence;
    shared.outcome = outcome;
    post_to(Audience::early, record);
}

// The caller wakes frame_published.
void Writer::finish_early(const Record &record) noexcept {
    states_[record.slot].arriving = false;
    if (states_[record.slot].given_early != 0) {
        control()[record.slot].outcome = ControlSlot::published;
        if (record.bytes_used != memory_->format.frame_size || is_damaged(record.flags)) {
            control()->frame_cut.notify();
        }
    }
}

// Abandons the slot's frame, if it is arriving.
void Writer::cut(size_t slot) noexcept {
    SlotTable::State &state = states_[slot];
    if (!std::exchange(state.arriving, false)) {
        return;
    }
    arriving_ -= state.published ? 0 : 1;
    state.abandoned = true;
    ++lost_at_source_;
    if (early_.newest_slot == slot) {
        state.given &= ~readers_.withdraw(state.given_early & readers_.latest());
    }
    control()[slot].outcome = ControlSlot::abandoned;
    control()->frame_cut.notify();
    control()->frame_published.notify();
}

} // namespace gpubuf::impl
