// SPDX-License-Identifier: MIT
#include "ring/slot_table.hpp"

namespace gpubuf::impl {

bool SlotTable::in_use(size_t slot) const noexcept {
    const State &state = states_[slot];
    if (state.queued || state.release_fences != 0) {
        return true;
    }
    if (state.given == 0) {
        return false;
    }
    ReaderSet waited_for = state.given & ~control_[slot].released;
    for_each_reader(waited_for & control_->stopped, [&](size_t id) {
        const bool early = (state.given_early & reader_bit(id)) != 0;
        if ((early ? state.early_number : state.sequence) >= control_->mailboxes[id].stopped_at) {
            waited_for &= ~reader_bit(id);
        }
    });
    return waited_for != 0;
}

std::optional<size_t> SlotTable::acquire(Loan loan) noexcept {
    const size_t candidates = in_order_ ? 1 : states_.size();
    for (size_t tried = 0, slot = next_; tried < candidates;
         ++tried, slot = control_.place_after(slot)) {
        State &state = states_[slot];
        const bool lent = state.loan != Loan::none;
        if (!state.acquired && !(lent && loan != Loan::none) && !in_use(slot)) {
            next_ = control_.place_after(slot);
            // No reader has the slot, so none sets a bit again until it is given out again.
            control_[slot].released.store(0, std::memory_order_relaxed);
            state = {.loan = lent ? state.loan : loan, .acquired = true};
            ties_[slot].clear();
            return slot;
        }
    }
    return std::nullopt;
}

void SlotTable::forget(size_t reader_id) noexcept {
    for (State &state : states_) {
        state.given &= ~reader_bit(reader_id);
        state.given_early &= ~reader_bit(reader_id);
    }
}

size_t SlotTable::count_in_use() const noexcept {
    size_t count = 0;
    for (size_t slot = 0; slot < states_.size(); ++slot) {
        count += in_use(slot) ? 1 : 0;
    }
    return count;
}

} // namespace gpubuf::impl
