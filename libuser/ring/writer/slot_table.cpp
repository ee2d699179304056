// SPDX-License-Identifier: MIT
#include "ring/writer/slot_table.hpp"

namespace gpubuf::impl {

ReaderSet SlotTable::keepers(size_t slot) const noexcept {
    const SlotEntry &entry = entries_[slot];
    if (entry.given == 0) {
        return 0;
    }
    ReaderSet waited_for = entry.given & ~control_[slot].released;
    for_each_reader(waited_for & control_->stopped, [&](size_t id) {
        if (entry.number_for(id) >= control_->mailboxes[id].stopped_at) {
            waited_for &= ~reader_bit(id);
        }
    });
    return waited_for;
}

std::optional<size_t> SlotTable::find_free(Loan loan) const noexcept {
    const size_t candidates = in_order_ ? 1 : entries_.size();
    for (size_t tried = 0, slot = next_; tried < candidates;
         ++tried, slot = control_.place_after(slot)) {
        if (entries_[slot].is_available(loan) && !is_kept(slot)) {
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
        SlotEntry &entry = entries_[*slot];
        const Loan earlier = std::exchange(entry, {}).loan;
        entry.loan = earlier != Loan::none ? earlier : loan;
        entry.apply(SlotEvent::acquire);
        ties_[*slot].clear();
    }
    return slot;
}

void SlotTable::forget(size_t reader_id, uint64_t first, uint64_t end) noexcept {
    for (SlotEntry &entry : entries_) {
        if (const uint64_t number = entry.number_for(reader_id); number >= first && number < end) {
            entry.unseen |= entry.given & entry.given_early & reader_bit(reader_id);
            entry.given &= ~reader_bit(reader_id);
            entry.given_early &= ~reader_bit(reader_id);
        }
        entry.unseen &= end == UINT64_MAX ? ~reader_bit(reader_id) : ~ReaderSet{0}; // it has left
    }
}

uint64_t SlotTable::count_cut(size_t reader_id, uint64_t first, uint64_t end) const noexcept {
    return std::ranges::count_if(entries_, [=](const SlotEntry &entry) {
        return entry.is_cut && (entry.given & entry.given_early & reader_bit(reader_id)) != 0 &&
               entry.early_number >= first && entry.early_number < end;
    });
}

bool SlotTable::is_held_up_by(size_t reader_id, uint64_t first) const noexcept {
    bool any = false;
    for (size_t slot = 0; slot < entries_.size(); ++slot) {
        const SlotEntry &entry = entries_[slot];
        if ((keepers(slot) & reader_bit(reader_id)) == 0) {
            continue;
        }
        if (entry.number_for(reader_id) >= first) {
            any |= entry.state() == SlotState::released;
        } else if (entry.is_followed()) {
            return false;
        }
    }
    return any;
}

SlotTable::PerReader SlotTable::count_kept() const noexcept {
    PerReader counts{};
    for (size_t slot = 0; slot < entries_.size(); ++slot) {
        for_each_reader(keepers(slot), [&counts](size_t id) { ++counts[id]; });
    }
    return counts;
}

size_t SlotTable::count_in_use() const noexcept {
    size_t count = 0;
    for (size_t slot = 0; slot < entries_.size(); ++slot) {
        const SlotEntry &entry = entries_[slot];
        count += entry.is_pending() || entry.release_fences != 0 || is_kept(slot) ? 1 : 0;
    }
    return count;
}

} // namespace gpubuf::impl
