// SPDX-License-Identifier: MIT
// Who has each slot of a ring, as its writer knows it.
#pragma once

#include "ring/shared/control.hpp"
#include "ring/shared/ties.hpp"

#include <optional>
#include <vector>

namespace gpubuf::impl {

/// Guarded by the writer's lock.
class SlotTable {
public:
    /// What an SDK's allocator has of a slot. With all of it, that includes the progress word.
    enum class Loan : uint8_t { none, frame, all };

    struct State {
        ReaderSet given = 0;       // and not yet seen released
        ReaderSet given_early = 0; // those of them that are early readers
        uint64_t sequence = 0;     // the frame's number for the other readers
        uint64_t early_number = 0; // and for the early ones
        int64_t begun_at_ns = 0;   // the timestamp of begin()
        uint64_t tied_at = 0;      // by StreamInputs::now()
        uint32_t advanced = 0;
        Loan loan = Loan::none;
        bool acquired = false;
        bool arriving = false; // begun, and neither posted nor abandoned
        bool abandoned = false;
        bool published = false;             // while still acquired: see GPUBUF_PUBLISH_KEEP
        bool queued = false;                // in the commit queue
        uint8_t publish_fences = 0;         // pending; the frame is delivered after them
        uint8_t release_fences = 0;         // pending; the slot is reused after them
        cuda::Result fault = cuda::success; // from a publish fence

        /// The frame's number in a reader's audience.
        [[nodiscard]] uint64_t number_for(size_t reader_id) const noexcept {
            return (given_early & reader_bit(reader_id)) != 0 ? early_number : sequence;
        }
    };

    using PerReader = std::array<uint32_t, GPUBUF_MAX_READERS>;

    SlotTable(const Control &control, bool in_order)
        : control_{control}, in_order_{in_order}, states_(control.slot_count()),
          ties_(control.slot_count()) {}

    State &operator[](size_t slot) noexcept { return states_[slot]; }

    /// The streams that an acquired slot is tied to.
    Ties &ties(size_t slot) noexcept { return ties_[slot]; }

    [[nodiscard]] bool is_acquired(size_t slot) const noexcept {
        return slot < states_.size() && states_[slot].acquired;
    }

    /// Acquires the next free slot. For a new loan, it takes none that is lent already.
    std::optional<size_t> acquire(Loan loan) noexcept;

    [[nodiscard]] bool has_free_slot() const noexcept { return find_free(Loan::none).has_value(); }

    /// Stops waiting for a reader to release the frames from this number on.
    void forget(size_t reader_id, uint64_t first = 0) noexcept;

    /// Whether a reader that has not read the frames from this number on keeps the writer from a
    /// slot. It does not if the writer has those slots itself, or the reader is waiting for rows.
    [[nodiscard]] bool is_held_up_by(size_t reader_id, uint64_t first) const noexcept;

    /// How many slots each reader holds or has yet to read.
    [[nodiscard]] PerReader count_kept() const noexcept;
    [[nodiscard]] size_t count_acquired() const noexcept;

    [[nodiscard]] size_t count_in_use() const noexcept;

private:
    [[nodiscard]] ReaderSet keepers(size_t slot) const noexcept;
    [[nodiscard]] bool in_use(size_t slot) const noexcept;
    [[nodiscard]] std::optional<size_t> find_free(Loan loan) const noexcept;

    const Control &control_;
    const bool in_order_;
    std::vector<State> states_;
    std::vector<Ties> ties_; // apart, so that a search through the states stays in the cache
    size_t next_ = 0;        // where the search starts, so that slots are used in turn
};

} // namespace gpubuf::impl
