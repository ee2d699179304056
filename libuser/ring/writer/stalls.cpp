// SPDX-License-Identifier: MIT
// Finding the readers that keep the writer waiting: to skip them, and to name them in a report.
//
// A skipped reader stays in the ring, under its ID, and keeps the frames that it has taken. So it
// can go on from any instruction, and a late release affects only its own frames.
#include "ring/writer/writer.hpp"

#include <unistd.h>

namespace gpubuf::impl {
namespace {

using Mailbox = ControlHeader::Mailbox;

uint64_t frames_in(std::chrono::duration<double> time, gpubuf_fraction rate) noexcept {
    return rate.denominator != 0
               ? static_cast<uint64_t>(time.count() * rate.numerator / rate.denominator)
               : 0;
}

} // namespace

// Even in a tiny ring, a driver may keep its last slot back.
bool Writer::is_short_of_slots() const noexcept {
    return !camera_ || states_.count_acquired() <= 1;
}

uint64_t Writer::posted_to(size_t reader_id) const noexcept {
    return readers_[reader_id].audience == Audience::early ? early_.posted : ordinary_.posted;
}

// At most posted_to(), whatever the reader has written.
uint64_t Writer::first_unread(size_t reader_id, uint64_t cursor) const noexcept {
    const uint64_t posted = posted_to(reader_id);
    if (readers_[reader_id].mode == GPUBUF_READ_LATEST) {
        return control()->mailboxes[reader_id].offer != 0 && posted != 0 ? posted - 1 : posted;
    }
    return std::min(cursor & ~Mailbox::skipped, posted);
}

// After a failed acquire. Returns whether it has skipped a reader.
bool Writer::note_stall() noexcept {
    if (!is_short_of_slots()) {
        stall_ = {};
    } else if (!stall_.since) {
        stall_.since = Clock::now();
    }
    stall_.next_skip = Clock::time_point::max();
    if (!skips_readers()) {
        return false;
    }

    const auto kept = states_.count_kept();
    const auto now = Clock::now();
    bool any = false;
    for_each_reader(readers_.listening(),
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
    if (first == posted || !states_.is_held_up_by(reader_id, first)) {
        return false;
    }

    const bool late =
        (cursor & Mailbox::skipped) != 0 || (unchanged && now - laggard.since >= stall_timeout_);
    if (late && skip(reader_id, cursor)) {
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

// Fails if the reader has just woken. A corrupt cursor can only free that reader's frames early.
bool Writer::skip(size_t reader_id, uint64_t cursor) noexcept {
    const uint64_t posted = posted_to(reader_id);
    const uint64_t first = first_unread(reader_id, cursor);
    const bool latest = readers_[reader_id].mode == GPUBUF_READ_LATEST;
    Mailbox &mailbox = control()->mailboxes[reader_id];
    if (!mailbox.cursor.compare_exchange_strong(cursor, posted | Mailbox::skipped)) {
        return false;
    }
    if (latest && readers_.withdraw(reader_bit(reader_id)) == 0) {
        mailbox.cursor &= ~Mailbox::skipped;
        return false;
    }
    states_.forget(reader_id, first);
    frames_skipped_[reader_id] += posted - first;
    return true;
}

gpubuf_reader_info Writer::describe(size_t reader_id, uint32_t kept) const noexcept {
    const ReaderProfile &profile = readers_[reader_id];
    const uint64_t cursor = control()->mailboxes[reader_id].cursor;
    const bool listening = (readers_.listening() & reader_bit(reader_id)) != 0;
    const uint64_t unread = listening ? posted_to(reader_id) - first_unread(reader_id, cursor) : 0;

    gpubuf_reader_info info{};
    info.flags = (cursor & Mailbox::skipped) != 0 ? GPUBUF_READER_INFO_SKIPPED : 0;
    info.pid = profile.pid;
    info.mode = static_cast<int32_t>(profile.mode);
    info.pending = static_cast<uint32_t>(std::min<uint64_t>(unread, kept));
    info.held = kept - info.pending;
    info.skipped = frames_skipped_[reader_id];
    std::ranges::copy(profile.name, info.name);
    return info;
}

// A healthy reader often holds one frame while it waits for the next. So a stall is put down to the
// readers that keep the most slots or are behind, and to none if the writer itself has more.
void Writer::report(gpubuf_ring_report &report) const noexcept {
    report.pid = getpid();
    report.stall_timeout_ns = stall_timeout_.count();
    report.slot_count = static_cast<uint32_t>(slots_->count());

    const std::lock_guard lock{mutex_};
    const auto now = Clock::now();
    const bool stalled = stall_.since && !ended() && !states_.has_free_slot() &&
                         (!camera_ || starves_driver(states_.count_acquired()));
    const auto stalled_for = stalled ? now - *stall_.since : Clock::duration{};
    report.flags = (camera_ ? GPUBUF_REPORT_CAMERA : 0) | (ended() ? GPUBUF_REPORT_ENDED : 0);
    report.time_ns = std::chrono::nanoseconds{now.time_since_epoch()}.count();
    report.stalled_ns = std::chrono::nanoseconds{stalled_for}.count();
    report.published = ordinary_.posted;
    report.lost_at_source = lost_at_source_;
    report.lost_to_stall =
        lost_to_stall_ + (camera_ ? frames_in(stalled_for, memory_->format.frame_rate) : 0);
    report.slots_in_use = static_cast<uint32_t>(states_.count_in_use());
    report.slots_acquired = static_cast<uint32_t>(states_.count_acquired());

    const auto kept = states_.count_kept();
    const uint32_t most = std::ranges::max(kept);
    const bool blames_readers = stalled && most != 0 && most >= report.slots_acquired;
    report.reader_count = 0;
    for_each_reader(readers_.all(), [&](size_t id) {
        if (kept[id] != 0 || (readers_.listening() & reader_bit(id)) != 0) {
            gpubuf_reader_info &info = report.readers[report.reader_count++] =
                describe(id, kept[id]);
            if (blames_readers && (kept[id] == most || info.pending > 1)) {
                info.flags |= GPUBUF_READER_INFO_STALLING;
            }
        }
    });
}

} // namespace gpubuf::impl
