// SPDX-License-Identifier: MIT
// Taking unread frames back from readers that are behind: one at a time in a live ring, and all of
// a reader's after a stall timeout. tests/model/skipping.pml is a model of this.
//
// A skipped reader stays in the ring, under its ID, and keeps the frames that it has taken. So it
// can go on from any instruction, and a late release affects only its own frames.
#include "ring/writer/writer.hpp"

namespace gpubuf::impl {

using Mailbox = ControlHeader::Mailbox;

// A sleeping reader has this long to wake and take a live ring's newest frame.
constexpr std::chrono::milliseconds time_to_wake{1};

uint64_t Writer::posted_to(size_t reader_id) const noexcept {
    return channels_[readers_[reader_id].audience].posted;
}

// At most posted_to(), whatever the reader has written.
uint64_t Writer::first_unread(size_t reader_id, uint64_t cursor) const noexcept {
    const uint64_t posted = posted_to(reader_id);
    if (readers_[reader_id].mode == GPUBUF_READ_LATEST) {
        return control()->mailboxes[reader_id].offer != 0 && posted != 0 ? posted - 1 : posted;
    }
    return std::min(cursor & ~Mailbox::skipped, posted);
}

// Of the slots that only unread frames keep from the writer.
std::optional<size_t> Writer::oldest_unread(Loan loan, bool spare_newest) const noexcept {
    std::array<uint64_t, GPUBUF_MAX_READERS> firsts{};
    for_each_reader(readers_.all(), [&](size_t id) {
        firsts[id] = first_unread(id, control()->mailboxes[id].cursor);
    });
    std::optional<size_t> oldest;
    for (size_t slot = 0; slot < table_.size(); ++slot) {
        const SlotEntry &entry = table_[slot];
        if (!entry.is_available(loan) || (spare_newest && entry.sequence + 1 == ordinary_.posted) ||
            (oldest && entry.sequence >= table_[*oldest].sequence)) {
            continue;
        }
        bool unread = true;
        for_each_reader(table_.keepers(slot), [&](size_t id) {
            unread &= (groups_.members() & reader_bit(id)) != 0
                          ? groups_.is_on_offer(id, slot)
                          : entry.number_for(id) >= firsts[id];
        });
        oldest = unread ? slot : oldest;
    }
    return oldest;
}

// For a live ring with no free slot. A writer that acquires all it can would take every frame as it
// was published, so it gets a slot only when it is about to run out, or cannot go on. While it
// still has one, it does not get the newest frame, which no reader is late for.
std::optional<size_t> Writer::take_back(Loan loan, bool blocks_publishing) noexcept {
    const size_t unposted =
        table_.count(&SlotEntry::is_to_be_filled) + table_.count(&SlotEntry::is_pending);
    if (unposted > 1 && !blocks_publishing) {
        return std::nullopt;
    }
    const bool is_fresh = Clock::now() < posted_at_ + time_to_wake;
    if (is_fresh) {
        stall_.next_skip = posted_at_ + time_to_wake;
    }
    // A try fails only if a reader takes a frame or wakes meanwhile, or corrupts its cursor.
    for (size_t tries = 0; tries < table_.size() + GPUBUF_MAX_READERS; ++tries) {
        const auto oldest = oldest_unread(loan, unposted != 0 || is_fresh);
        if (oldest) {
            groups_.take_back(*oldest);
            for_each_reader(table_.keepers(*oldest) & ~groups_.members(), [&](size_t id) {
                const uint64_t cursor = control()->mailboxes[id].cursor;
                const uint64_t number = table_[*oldest].number_for(id);
                if (number >= first_unread(id, cursor)) {
                    skip(id, cursor, (number + 1) | (cursor & Mailbox::skipped));
                }
            });
        }
        if (const auto slot = table_.acquire(loan); slot || !oldest) {
            return slot;
        }
    }
    return std::nullopt;
}

// After a failed acquire. Returns whether it has skipped a reader. A device with slots to fill is
// not stalled, but many keep their last one back.
bool Writer::note_stall(bool blocks_publishing) noexcept {
    if (table_.count(&SlotEntry::is_queued) > 1 && !blocks_publishing) {
        stall_ = {};
    } else if (!stall_.since) {
        stall_.since = Clock::now();
    }
    if (stall_timeout_.count() == 0) {
        return false;
    }

    const auto kept = table_.count_kept();
    const auto now = Clock::now();
    bool any = groups_.skip_late(stall_.since, stall_timeout_, stall_.next_skip);
    for_each_reader(readers_.listening() & ~groups_.members(),
                    [&](size_t id) { any |= skip_if_late(id, kept[id], now); });
    return any;
}

// A reader is late once it has had an unread frame, and has released nothing, for the whole
// timeout. After that it is skipped at once until it wakes, or each lap of the ring would cost a
// timeout.
bool Writer::skip_if_late(size_t reader_id, uint32_t kept, Clock::time_point now) noexcept {
    const uint64_t cursor = control()->mailboxes[reader_id].cursor;
    const uint64_t first = first_unread(reader_id, cursor);
    const uint64_t posted = posted_to(reader_id);
    Laggard &laggard = laggards_[reader_id];
    const bool unchanged = (stall_.lagging & reader_bit(reader_id)) != 0 &&
                           first < laggard.posted && posted - kept == laggard.finished;
    stall_.lagging &= ~reader_bit(reader_id);
    if (first == posted || !table_.is_held_up_by(reader_id, first)) {
        return false;
    }

    const bool late =
        (cursor & Mailbox::skipped) != 0 || (unchanged && now - laggard.since >= stall_timeout_);
    if (late && skip(reader_id, cursor, posted | Mailbox::skipped)) {
        return true;
    }
    if (stall_.since) {
        if (late || !unchanged) {
            laggard = {.since = now, .posted = posted, .finished = posted - kept};
        }
        stall_.lagging |= reader_bit(reader_id);
        stall_.next_skip = std::min(stall_.next_skip, laggard.since + stall_timeout_);
    }
    return false;
}

// Takes the reader's unread frames before `new_cursor`. Fails if the reader has just woken or taken
// one. A corrupt cursor can only free that reader's frames early.
bool Writer::skip(size_t reader_id, uint64_t cursor, uint64_t new_cursor) noexcept {
    const uint64_t end = new_cursor & ~Mailbox::skipped;
    const uint64_t first = first_unread(reader_id, cursor);
    const bool latest = readers_[reader_id].mode == GPUBUF_READ_LATEST;
    Mailbox &mailbox = control()->mailboxes[reader_id];
    // First, since the reader may take the next frame as soon as the cursor moves.
    const uint64_t abandoned = table_.count_cut(reader_id, first, end);
    mailbox.abandoned_unseen += abandoned;
    const bool moved = mailbox.cursor.compare_exchange_strong(cursor, new_cursor);
    if (!moved || (latest && readers_.withdraw(reader_bit(reader_id)) == 0)) {
        mailbox.cursor &= moved ? ~Mailbox::skipped : UINT64_MAX;
        mailbox.abandoned_unseen -= abandoned;
        return false;
    }
    table_.forget(reader_id, first, end);
    frames_skipped_[reader_id] += end - first;
    return true;
}

} // namespace gpubuf::impl
