// SPDX-License-Identifier: MIT
// Who has each slot of a ring, as its writer knows it.
#pragma once

#include "ring/shared/control.hpp"
#include "ring/shared/ties.hpp"
#include "ring/writer/slot_state.hpp"

#include <algorithm>
#include <optional>
#include <vector>

namespace gpubuf::impl {

/// What an SDK's allocator has of a slot. With all of it, that includes the progress word.
enum class Loan : uint8_t { none, frame, all };

/// A slot's state, and what is known of the frame in it.
class SlotEntry {
public:
    [[nodiscard]] SlotState state() const noexcept { return state_; }

    [[nodiscard]] bool allows(SlotEvent event) const noexcept {
        return state_after(state_, event) != SlotState::none;
    }

    /// The only way to change the state. The event must be allowed.
    void apply(SlotEvent event) noexcept { state_ = state_after(state_, event); }

    [[nodiscard]] bool is_held() const noexcept { return allows(SlotEvent::release); }
    [[nodiscard]] bool is_to_be_filled() const noexcept { return allows(SlotEvent::publish); }
    [[nodiscard]] bool is_pending() const noexcept { return allows(SlotEvent::deliver); }
    [[nodiscard]] bool is_queued() const noexcept { return state_ == SlotState::queued; }

    /// Whether only readers can be keeping it from an acquire with this loan.
    [[nodiscard]] bool is_available(Loan wanted) const noexcept {
        return state_ == SlotState::released && release_fences == 0 &&
               (loan == Loan::none || wanted == Loan::none);
    }

    /// Whether early readers have been given the frame, and have yet to learn how it ends.
    [[nodiscard]] bool is_followed() const noexcept {
        return state_ == SlotState::arriving || (begun_at_ns && is_pending());
    }

    /// The frame's number in a reader's audience.
    [[nodiscard]] uint64_t number_for(size_t reader_id) const noexcept {
        return (given_early & reader_bit(reader_id)) != 0 ? early_number : sequence;
    }

    ReaderSet given = 0;                // and not yet seen released
    ReaderSet given_early = 0;          // those of them that are early readers
    GroupSet queued_for = 0;            // and not yet given to a member
    uint64_t sequence = 0;              // the frame's number for the other readers
    uint64_t early_number = 0;          // and for the early ones
    std::optional<int64_t> begun_at_ns; // the timestamp of begin()
    uint64_t tied_at = 0;               // by StreamInputs::now()
    ReaderSet unseen = 0;               // see Writer::note_unseen()
    bool is_cut = false;
    uint32_t advanced = 0;
    cuda::Result fault = cuda::success; // from a publish fence
    uint8_t publish_fences = 0;         // the frame is delivered after them
    uint8_t release_fences = 0;         // the slot is reused after them
    Loan loan = Loan::none;

private:
    SlotState state_ = SlotState::released;
};

/// Guarded by the writer's lock.
class SlotTable {
public:
    using PerReader = std::array<uint32_t, GPUBUF_MAX_READERS>;

    SlotTable(const Control &control, bool in_order)
        : control_{control}, in_order_{in_order}, entries_(control.slot_count()),
          ties_(control.slot_count()) {}

    SlotEntry &operator[](size_t slot) noexcept { return entries_[slot]; }
    const SlotEntry &operator[](size_t slot) const noexcept { return entries_[slot]; }
    [[nodiscard]] size_t size() const noexcept { return entries_.size(); }

    /// The streams that an acquired slot is tied to.
    Ties &ties(size_t slot) noexcept { return ties_[slot]; }

    /// Acquires the next free slot. For a new loan, it takes none that is lent already.
    std::optional<size_t> acquire(Loan loan) noexcept;

    [[nodiscard]] bool has_free_slot() const noexcept { return find_free(Loan::none).has_value(); }

    /// The readers that hold the slot, or have yet to read it.
    [[nodiscard]] ReaderSet keepers(size_t slot) const noexcept;

    /// Stops waiting for a reader to release the frames numbered from `first` to before `end`.
    void forget(size_t reader_id, uint64_t first = 0, uint64_t end = UINT64_MAX) noexcept;

    /// Whether a reader that has not read the frames from this number on keeps the writer from a
    /// slot. It does not if the writer has those slots itself, or the reader is waiting for rows.
    [[nodiscard]] bool is_held_up_by(size_t reader_id, uint64_t first) const noexcept;

    /// The abandoned frames that an early reader has, of those with these numbers.
    [[nodiscard]] uint64_t count_cut(size_t reader_id, uint64_t first, uint64_t end) const noexcept;

    /// How many slots each reader holds or has yet to read.
    [[nodiscard]] PerReader count_kept() const noexcept;
    [[nodiscard]] size_t count_in_use() const noexcept;

    [[nodiscard]] size_t count(bool (SlotEntry::*test)() const) const noexcept {
        return static_cast<size_t>(std::ranges::count_if(entries_, test));
    }

private:
    [[nodiscard]] bool is_kept(size_t slot) const noexcept {
        return (keepers(slot) | entries_[slot].queued_for) != 0;
    }

    [[nodiscard]] std::optional<size_t> find_free(Loan loan) const noexcept;

    const Control &control_;
    const bool in_order_;
    std::vector<SlotEntry> entries_;
    std::vector<Ties> ties_; // apart, so that a search through the entries stays in the cache
    size_t next_ = 0;        // where the search starts, so that slots are used in turn
};

} // namespace gpubuf::impl
