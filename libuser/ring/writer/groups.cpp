// SPDX-License-Identifier: MIT
#include "ring/writer/groups.hpp"

namespace gpubuf::impl {
namespace {

// While frames flow, the alarm stays set, so that a publish need not wake the dispatcher.
constexpr std::chrono::milliseconds time_to_rest{100};

} // namespace

// Or an unused number.
size_t Groups::find(const Join &request) const noexcept {
    auto found = static_cast<size_t>(std::countr_one(used_));
    for_each_reader(used_, [&](size_t index) {
        found =
            std::string_view{groups_[index].group.data()} == request.group.data() ? index : found;
    });
    return found;
}

bool Groups::admits(const Join &request) const noexcept {
    const size_t index = find(request);
    return index == groups_.size() || groups_[index].members == 0 ||
           (groups_[index].mode == request.mode && groups_[index].audience == request.audience);
}

size_t Groups::prepare(const Join &request) {
    const size_t index = find(request);
    if (Group &group = groups_.at(index); group.members == 0) {
        group = {request};
        group.queue.reserve(table_.size());
        auto &counts = control_->groups[index];
        counts.queued = counts.dropped = counts.damaged = 0;
        for (size_t slot = 0; slot < table_.size(); ++slot) {
            control_[slot].left_for &= ~reader_bit(index);
        }
    }
    return index;
}

void Groups::add(size_t id, size_t group) noexcept {
    members_ |= reader_bit(id);
    used_ |= reader_bit(group);
    groups_[group].members |= reader_bit(id);
    group_of_[id] = group;
}

void Groups::drop_held(size_t id) noexcept {
    const ReaderSet bit = reader_bit(id);
    if ((members_ & bit) == 0) {
        return;
    }
    withdraw(id);
    for (size_t slot = 0; slot < table_.size(); ++slot) {
        const ReaderSet taken = table_[slot].given | control_[slot].claimed_by.fetch_and(~bit);
        count_dropped(group_of_[id], (taken & ~control_[slot].released & bit) != 0 ? 1 : 0);
    }
}

void Groups::remove(size_t id) noexcept {
    const ReaderSet bit = reader_bit(id);
    if ((members_ & bit) == 0) {
        return;
    }
    const size_t index = group_of_[id];
    withdraw(id);
    members_ &= ~bit;
    groups_[index].members &= ~bit;
    dispatch(index);
    used_ &= groups_[index].members == 0 ? ~reader_bit(index) : used_;
}

void Groups::enqueue(size_t index, size_t slot) noexcept {
    Group &group = groups_[index];
    const auto number = [&](size_t of) {
        return group.audience == Audience::early ? table_[of].early_number : table_[of].sequence;
    };
    group.queue.insert(std::ranges::upper_bound(group.queue, number(slot), {}, number),
                       static_cast<uint32_t>(slot));
    table_[slot].queued_for |= reader_bit(index);
    control_->groups[index].queued = group.queue.size();
}

void Groups::count_dropped(size_t index, uint64_t frames) noexcept {
    groups_[index].dropped += frames;
    control_->groups[index].dropped += frames;
}

void Groups::drop_all_but(size_t index, size_t newest) noexcept {
    auto &queue = groups_[index].queue;
    const size_t count = queue.size() - std::min(queue.size(), newest);
    for (const uint32_t slot : std::span{queue}.first(count)) {
        table_[slot].queued_for &= ~reader_bit(index);
    }
    queue.erase(queue.begin(), queue.begin() + static_cast<ptrdiff_t>(count));
    control_->groups[index].queued = queue.size();
    count_dropped(index, count);
}

void Groups::note_taken(size_t id) noexcept {
    Group &group = groups_[group_of_[id]];
    group.patience = time_to_take;
    group.late = 0;
    offers_[id].reset();
}

// Returns whether the member had not taken it. Then it is in the queue again.
bool Groups::withdraw(size_t id) noexcept {
    if (!offers_[id]) {
        return false;
    }
    // If the control block is corrupt, the slot may have been reused while it was on offer.
    const size_t slot = offers_[id]->slot;
    if ((readers_.withdraw(reader_bit(id)) & table_[slot].given) == 0) {
        note_taken(id);
        return false;
    }
    offers_[id].reset();
    table_[slot].given &= ~reader_bit(id);
    enqueue(group_of_[id], slot);
    return true;
}

bool Groups::is_on_offer(size_t id, size_t slot) const noexcept {
    return offers_[id] && offers_[id]->slot == slot && control_->mailboxes[id].offer != 0;
}

void Groups::post(Audience audience, size_t slot) noexcept {
    for_each_reader(used_, [&](size_t index) {
        const Group &group = groups_[index];
        if (group.audience != audience) {
            return;
        }
        enqueue(index, slot);
        // A latest-frame member gets this frame in place of its offer, but no more time to take it.
        for_each_reader(group.mode == GPUBUF_READ_LATEST ? group.members : 0, [&](size_t id) {
            if (const auto outdated = offers_[id]; outdated && withdraw(id)) {
                drop_all_but(index, 1);
                offer(id, outdated->made_at);
            }
        });
        dispatch(index);
    });
}

// A member that waits on its fd asks for the next frame while it still works on one. So the member
// that holds the fewest is chosen, and among equals the next in turn.
size_t Groups::choose(const Group &group, ReaderSet idle) const noexcept {
    const auto kept = std::has_single_bit(idle) ? SlotTable::PerReader{} : table_.count_kept();
    std::optional<size_t> chosen;
    for (size_t step = 1; step <= GPUBUF_MAX_READERS; ++step) {
        const size_t id = (group.last_chosen + step) % GPUBUF_MAX_READERS;
        if ((idle & reader_bit(id)) != 0 && (!chosen || kept[id] < kept[*chosen])) {
            chosen = id;
        }
    }
    return chosen.value_or(0);
}

// Gives the member the oldest frame in its group's queue.
void Groups::offer(size_t id, Clock::time_point made_at) noexcept {
    const size_t index = group_of_[id];
    const ReaderSet bit = reader_bit(id);
    Group &group = groups_[index];
    group.last_chosen = id;
    const size_t slot = group.queue.front();
    group.queue.erase(group.queue.begin());
    SlotEntry &entry = table_[slot];
    entry.queued_for &= ~reader_bit(index);
    entry.given |= bit;
    entry.given_early |= group.audience == Audience::early ? bit : 0;
    offers_[id] = {slot, made_at};
    group.offered_at = Clock::now();

    control_->waiting &= ~bit;
    (void)readers_.offer(bit, slot);
    control_->groups[index].queued = group.queue.size();
    if ((control_->polling & bit) != 0) {
        readers_.wake(control_->polling.fetch_and(~bit) & bit);
    }
}

bool Groups::dispatch(size_t index) noexcept {
    Group &group = groups_[index];
    ReaderSet offered = 0;
    for_each_reader(group.members, [&](size_t id) {
        if (offers_[id] && control_->mailboxes[id].offer == 0) {
            note_taken(id);
        }
        offered |= offers_[id] ? reader_bit(id) : 0;
    });
    // After the mailboxes, since a member clears its bit before it takes an offer.
    const ReaderSet listening = group.members & readers_.listening();
    const ReaderSet waiting = control_->waiting & listening;
    ReaderSet idle = waiting & ~offered;

    const auto now = Clock::now();
    bool has_changed = false;
    int takers = std::popcount(idle);
    for_each_reader(offered, [&](size_t id) {
        const ReaderSet bit = reader_bit(id);
        const bool is_late =
            takers > 0 && now - offers_[id].value_or(Offer{}).made_at >= group.patience;
        if ((is_late || (listening & bit) == 0) && withdraw(id)) {
            group.patience *= is_late && (group.late & bit) != 0 ? 2 : 1;
            group.late |= bit;
            has_changed = true;
            --takers;
        }
    });
    if (const size_t room = listening == 0                     ? 0
                            : group.mode == GPUBUF_READ_LATEST ? 1
                                                               : SIZE_MAX;
        group.queue.size() > room) {
        drop_all_but(index, room);
        has_changed = true;
    }
    group.is_skipped &= waiting == 0;
    for (; idle != 0 && !group.queue.empty(); idle &= ~reader_bit(group.last_chosen)) {
        offer(choose(group, idle), now);
        has_changed = true;
    }

    if (std::popcount(listening) > 1 &&
        (now - group.offered_at < time_to_rest || (offered != 0 && idle != 0)) &&
        std::exchange(alarm_, std::min(alarm_, now + time_to_take)) == Clock::time_point::max()) {
        control_->member_changed.notify();
    }
    return has_changed;
}

bool Groups::dispatch() noexcept {
    alarm_ = Clock::now() < alarm_ ? alarm_ : Clock::time_point::max();
    bool has_changed = false;
    for_each_reader(used_, [&](size_t index) { has_changed |= dispatch(index); });
    return has_changed;
}

void Groups::take_back(size_t slot) noexcept {
    SlotEntry &entry = table_[slot];
    for_each_reader(members_ & entry.given,
                    [&](size_t id) { return is_on_offer(id, slot) && withdraw(id); });
    for_each_reader(std::exchange(entry.queued_for, 0), [&](size_t index) {
        std::erase(groups_[index].queue, slot);
        control_->groups[index].queued = groups_[index].queue.size();
        count_dropped(index, entry.is_cut ? 0 : 1);
    });
}

// It does not if the writer has those slots itself, or a member is waiting for rows.
bool Groups::holds_up_writer(size_t index) const noexcept {
    bool any = false;
    for (size_t slot = 0; slot < table_.size(); ++slot) {
        const SlotEntry &entry = table_[slot];
        bool is_unread = (entry.queued_for & reader_bit(index)) != 0;
        const ReaderSet keepers = table_.keepers(slot) & groups_[index].members;
        for_each_reader(keepers, [&](size_t id) { is_unread |= is_on_offer(id, slot); });
        if (is_unread) {
            any |= entry.state() == SlotState::released;
        } else if (keepers != 0 && entry.is_followed()) {
            return false;
        }
    }
    return any;
}

bool Groups::skip_late(std::optional<Clock::time_point> since, Clock::duration timeout,
                       Clock::time_point &next) noexcept {
    bool any = false;
    const auto now = Clock::now();
    for_each_reader(used_, [&](size_t index) {
        Group &group = groups_[index];
        if (!holds_up_writer(index)) {
            return;
        }
        const auto due = std::max(since.value_or(now), group.offered_at) + timeout;
        if (!group.is_skipped && now < due) {
            next = since ? std::min(next, due) : next;
            return;
        }
        for_each_reader(group.members, [this](size_t id) { withdraw(id); });
        any |= !group.queue.empty();
        group.is_skipped |= !group.queue.empty();
        drop_all_but(index, 0);
    });
    return any;
}

void Groups::hand_over() noexcept {
    for_each_reader(members_, [this](size_t id) { withdraw(id); });
    for_each_reader(used_, [this](size_t index) {
        for (const uint32_t slot : groups_[index].queue) {
            table_[slot].queued_for &= ~reader_bit(index);
            control_[slot].left_for |= reader_bit(index);
        }
        groups_[index].queue.clear();
        control_->groups[index].queued = 0;
    });
}

} // namespace gpubuf::impl
