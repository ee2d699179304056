// SPDX-License-Identifier: MIT
// A ring's report, which names the readers that keep the writer waiting.
#include "ring/writer/writer.hpp"

#include <unistd.h>

namespace gpubuf::impl {
namespace {

uint64_t frames_in(std::chrono::duration<double> time, gpubuf_fraction rate) noexcept {
    return rate.denominator != 0
               ? static_cast<uint64_t>(time.count() * rate.numerator / rate.denominator)
               : 0;
}

} // namespace

gpubuf_reader_info Writer::describe(size_t reader_id, uint32_t kept) const noexcept {
    const ReaderProfile &profile = readers_[reader_id];
    const uint64_t cursor = control()->mailboxes[reader_id].cursor;
    const bool listening = (readers_.listening() & reader_bit(reader_id)) != 0;
    const bool is_member = (groups_.members() & reader_bit(reader_id)) != 0;
    const uint64_t unread = !listening  ? 0
                            : is_member ? groups_.queued_for(reader_id) +
                                              (control()->mailboxes[reader_id].offer != 0 ? 1 : 0)
                                        : posted_to(reader_id) - first_unread(reader_id, cursor);

    gpubuf_reader_info info{};
    const bool is_skipped =
        is_member ? groups_.is_skipped(reader_id) : (cursor & ControlHeader::Mailbox::skipped) != 0;
    info.flags = is_skipped ? GPUBUF_READER_INFO_SKIPPED : 0;
    info.pid = profile.pid;
    info.mode = static_cast<int32_t>(profile.mode);
    info.pending = static_cast<uint32_t>(std::min<uint64_t>(unread, kept));
    info.held = kept - info.pending;
    info.skipped = frames_skipped_[reader_id];
    info.delivered = control()->mailboxes[reader_id].delivered;
    const uint64_t published = posted_to(reader_id) - first_posted_[reader_id];
    info.dropped = is_member ? groups_.dropped_for(reader_id)
                             : published - std::min(published, unread + info.delivered);
    std::ranges::copy(profile.name, info.name);
    std::ranges::copy(profile.group, info.group);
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
    // In a tiny ring it is usual for a device to have only one slot.
    const bool starved = table_.count(&SlotEntry::is_queued) <= (table_.size() > 3 ? 1 : 0);
    const bool stalled = stall_.since && !ended() && !table_.has_free_slot() && starved;
    const auto stalled_for = stalled ? now - *stall_.since : Clock::duration{};
    report.flags = (camera_ ? GPUBUF_REPORT_CAMERA : 0) | (ended() ? GPUBUF_REPORT_ENDED : 0) |
                   (is_live() ? GPUBUF_REPORT_LIVE : 0);
    report.time_ns = std::chrono::nanoseconds{now.time_since_epoch()}.count();
    report.stalled_ns = std::chrono::nanoseconds{stalled_for}.count();
    report.published = ordinary_.posted;
    report.damaged = damaged_;
    report.damaged_in_a_row = damaged_in_a_row_;
    report.lost_at_source = lost_at_source_;
    report.lost_to_stall =
        lost_to_stall_ +
        (camera_ && is_live() ? frames_in(stalled_for, memory_->format.frame_rate) : 0);
    report.slots_in_use = static_cast<uint32_t>(table_.count_in_use());
    report.slots_acquired = static_cast<uint32_t>(table_.count(&SlotEntry::is_held));

    auto kept = table_.count_kept();
    for_each_reader(groups_.members() & readers_.listening(),
                    [&](size_t id) { kept[id] += static_cast<uint32_t>(groups_.queued_for(id)); });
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
