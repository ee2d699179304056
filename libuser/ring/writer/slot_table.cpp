// SPDX-License-Identifier: MIT
#include "ring/writer/slot_table.hpp"

#include <algorithm>

namespace gpubuf::impl {

ReaderSet SlotTable::keepers(size_t slot) const noexcept {
    const State &state = states_[slot];
    if (state.given == 0) {
        return 0;
    }
    ReaderSet waited_for = state.given & ~control_[slot].released;
    for_each_reader(waited_for & control_->stopped, [&](size_t id) {
        if (state.number_for(id) >= control_->mailboxes[id].stopped_at) {
            waited_for &= ~reader_bit(id);
        }
    });
    return waited_for;
}

bool SlotTable::in_use(size_t slot) const noexcept {
    return states_[slot].queued || states_[slot].release_fences != 0 || keepers(slot) != 0;
}

std::optional<size_t> SlotTable::find_free(Loan loan) const noexcept {
    const size_t candidates = in_order_ ? 1 : states_.size();
    for (size_t tried = 0, slot = next_; tried < candidates;
         ++tried, slot = control_.place_after(slot)) {
        const State &state = states_[slot];
        if (!state.acquired && (state.loan == Loan::none || loan == Loan::none) && !in_use(slot)) {
            return slot;
        }
    }
    return std::nullopt;
}

std::optional<size_t> SlotTable::acquire(Loan loan) noexcept {
    const auto slot = find_free(loan);
    if (slot) {
        next_ = control_.place_after(*slot);
        // No reader has the slot, so none sets a bit again until it is given out again.
        control_[*slot].released.store(0, std::memory_order_relaxed);
        State &state = states_[*slot];
        state = {.loan = state.loan != Loan::none ? state.loan : loan, .acquired = true};
        ties_[*slot].clear();
    }
    return slot;
}

void SlotTable::forget(size_t reader_id, uint64_t first) noexcept {
    for (State &state : states_) {
        if (state.number_for(reader_id) >= first) {
            state.given &= ~reader_bit(reader_id);
            state.given_early &= ~reader_bit(reader_id);
        }
    }
}

bool SlotTable::is_held_up_by(size_t reader_id, uint64_t first) const noexcept {
    bool any = false;
    for (size_t slot = 0; slot < states_.size(); ++slot) {
        const State &state = states_[slot];
        if ((keepers(slot) & reader_bit(reader_id)) == 0) {
            continue;
        }
        if (state.number_for(reader_id) >= first) {
            any |= !state.acquired && !state.queued;
        } else if (state.arriving) {
            return false;
        }
    }
    return any;
}

SlotTable::PerReader SlotTable::count_kept() const noexcept {
    PerReader counts{};
    for (size_t slot = 0; slot < states_.size(); ++slot) {
        for_each_reader(keepers(slot), [&counts](size_t id) { ++counts[id]; });
    }
    return counts;
}

size_t SlotTable::count_acquired() const noexcept {
    return static_cast<size_t>(std::ranges::count(states_, true, &State::acquired));
}

size_t SlotTable::count_in_use() const noexcept {
    size_t count = 0;
    for (size_t slot = 0; slot < states_.size(); ++slot) {
        count += in_use(slot) ? 1 : 0;
    }
    return count;
}

} // namespace gpubuf::impl
