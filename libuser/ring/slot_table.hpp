// SPDX-License-Identifier: MIT
// Who has each slot of a ring, as its writer knows it.
#pragma once

#include "ring/control.hpp"
#include "ring/ties.hpp"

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
    };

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

    /// Stops waiting for a reader's releases.
    void forget(size_t reader_id) noexcept;

    [[nodiscard]] size_t count_in_use() const noexcept;

private:
    [[nodiscard]] bool in_use(size_t slot) const noexcept;

    const Control &control_;
    const bool in_order_;
    std::vector<State> states_;
    std::vector<Ties> ties_; // apart, so that a search through the states stays in the cache
    size_t next_ = 0;        // where the search starts, so that slots are used in turn
};

} // namespace gpubuf::impl
