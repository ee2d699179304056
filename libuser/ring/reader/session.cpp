// SPDX-License-Identifier: MIT
#include "ring/reader/session.hpp"

#include "base/error.hpp"
#include "format/format.hpp"
#include "os/trace.hpp"

namespace gpubuf::impl {
namespace {

[[noreturn]] void fail_corrupt() {
    fail(GPUBUF_ERROR_PROTOCOL,
         "the ring's control block is corrupt: some process that reads it has overwritten it");
}

} // namespace

Session::Session(Subscription subscription, const gpubuf_reader_options &options, uint64_t epoch,
                 const gpubuf_format &format)
    : member_{is_member(options)}, latest_{member_ || options.mode == GPUBUF_READ_LATEST},
      keeps_damaged_{(options.flags & GPUBUF_READER_KEEP_DAMAGED) != 0},
      audience_{audience_of(options)}, spin_{spin_of(options)}, epoch_{epoch}, format_{format},
      link_{std::move(subscription)}, skippable_{memory().pace != Pace::waits},
      mailbox_{control()->mailboxes[static_cast<size_t>(link_->admission.reader_id)]},
      next_sequence_{link_->admission.first_sequence},
      next_place_{static_cast<size_t>(next_sequence_ % control().slot_count())},
      total_lost_at_source_{link_->admission.total_lost_at_source},
      total_lost_to_stall_{link_->admission.total_lost_to_stall}, holds_{link_, options,
                                                                         [this] { resume(); }} {}

// Once the ring is over, its writer needs no slots.
bool Session::is_held_back() const noexcept {
    return holds_.is_gpu_behind() && !is_over();
}

void Session::resume() noexcept {
    control()->frame_published.notify();
    const std::lock_guard lock{mutex_};
    if (ready_ != nullptr) {
        update_readiness();
    }
}

// Starts a camera that is not live, and gets a member its next offer. Returns true if the member
// has one already. It must then not wait: the writer may withdraw that one, and make no other.
bool Session::ask() const noexcept {
    const ReaderSet bit = reader_bit(link_->admission.reader_id);
    if ((control()->asking & bit) == 0) {
        control()->asking |= bit;
        control()->slot_released.notify();
    }
    if (!member_ || is_held_back()) {
        return false;
    }
    if (has_frame()) {
        return true;
    }
    if ((control()->waiting & bit) == 0) {
        control()->waiting |= bit;
        control()->member_changed.notify();
    }
    return false;
}

bool Session::has_frame() const noexcept {
    if (latest_) {
        return mailbox_.offer != 0;
    }
    // In this order, and at least rather than equal: another thread may be taking frames meanwhile.
    const uint64_t wanted = next_sequence_.load(std::memory_order_acquire);
    const Posting &posting =
        control()[next_place_.load(std::memory_order_relaxed)].in_order[audience_];
    return static_cast<int64_t>(posting.sequence() - wanted) >= 0;
}

// A skipped reader must clear its mark even with no frame on offer, or the writer would go on
// withdrawing each frame at once.
bool Session::has_news() const noexcept {
    return (has_frame() || (skippable_ && (mailbox_.cursor & Mailbox::skipped) != 0)) &&
           !is_held_back();
}

bool Session::is_over() const noexcept {
    return stopped_ || control()->end_status != 0 || link_.hung_up();
}

bool Session::spin(const Deadline &deadline) noexcept {
    constexpr int looks_between_clocks = 1024;
    if (spin_.count() == 0) {
        return false;
    }
    // Counted from the first wait for this frame, so that a caller who waits in slices can sleep.
    const Clock::time_point now = Clock::now();
    Clock::time_point since = waiting_since_.load(std::memory_order_relaxed);
    if (since == Clock::time_point{}) {
        waiting_since_.store(since = now, std::memory_order_relaxed);
    }
    const auto left = spin_ - std::max(now - since, Clock::duration{});
    if (left.count() <= 0) {
        return false;
    }
    for (const Deadline limit = deadline.within(left); !limit.passed() && !is_over();) {
        ask(); // again, in case its offer has gone to another member
        for (int look = 0; look < looks_between_clocks; ++look) {
            if (has_news()) {
                return true;
            }
        }
    }
    return false;
}

Session::Took Session::next(int64_t timeout_ns, gpubuf_frame &frame) {
    // Now rather than between a publish and the return.
    std::copy_n(format_.planes, GPUBUF_MAX_PLANES, frame.planes);
    frame.format = &format_;
    frame.buffer = reinterpret_cast<const gpubuf_buffer *>(memory().buffer.get());
    frame.epoch = epoch_;

    if (holds_.is_gpu_behind()) {
        const NoCancel no_cancel;
        holds_.poll_fences();
    }
    Took took = take(frame);
    if (took != Took::nothing) {
        return took;
    }
    ask();
    if (timeout_ns == 0 && !is_over()) {
        return took;
    }
    const Deadline deadline{timeout_ns};
    while (spin(deadline) || sleep(deadline)) {
        took = take(frame);
        if (took != Took::nothing || (deadline.passed() && !is_over())) {
            break;
        }
    }
    return took;
}

bool Session::sleep(const Deadline &deadline) const noexcept {
    const TraceRange range{"wait for a frame"};
    // It asks again, in case its offer was withdrawn, or another reader has corrupted the word.
    return control()->frame_published.wait(deadline,
                                           [this] { return ask() || has_news() || is_over(); });
}

// Flattened, because a spinning reader's latency includes every call that is made from here.
[[gnu::flatten]] Session::Took Session::take(gpubuf_frame &frame) {
    std::unique_lock lock{mutex_};
    const bool was_over = is_over(); // first, so that a last frame is not missed
    const uint64_t first = next_sequence_.load(std::memory_order_relaxed);
    const bool found = !stopped_ && !is_held_back() &&
                       (member_   ? take_share(frame, was_over)
                        : latest_ ? take_offer(frame)
                                  : take_in_order(frame));
    if (!found && was_over) {
        return Took::end;
    }
    if (ready_ != nullptr) {
        update_readiness();
    }
    const uint64_t delivered = delivered_;
    lock.unlock();

    // Only the writer's report reads these, and they may be late. A store can miss the cache,
    // because other readers' mailboxes are in the adjacent lines, and unlocking would wait for it.
    if (found) {
        mailbox_.delivered.store(delivered, std::memory_order_relaxed);
    }
    if (!latest_ && !skippable_ && next_sequence_.load(std::memory_order_relaxed) != first) {
        mailbox_.cursor.store(next_sequence_, std::memory_order_relaxed);
    }
    return found ? Took::frame : Took::nothing;
}

// Returns the cursor.
uint64_t Session::acknowledge_skip() noexcept {
    const uint64_t cursor = mailbox_.cursor;
    return (cursor & Mailbox::skipped) == 0
               ? cursor
               : mailbox_.cursor.fetch_and(~Mailbox::skipped) & ~Mailbox::skipped;
}

bool Session::take_offer(gpubuf_frame &frame) {
    if (skippable_) {
        acknowledge_skip();
    }
    // The writer withdraws a frame that it abandons, and that of a reader that it skips.
    const uint32_t offer = has_frame() ? mailbox_.offer.exchange(0) : 0;
    if (offer == 0) {
        return false;
    }
    const size_t slot = offer - size_t{1};
    if (slot >= control().slot_count()) {
        fail_corrupt();
    }
    const Posting &posting = control()[slot].contents[audience_];
    const uint64_t number = posting.sequence();
    return deliver(number, posting.record(), frame);
}

// An offer, or after the end one of the frames that are left for the group.
bool Session::take_share(gpubuf_frame &frame, bool was_over) {
    const ReaderSet bit = reader_bit(link_->admission.reader_id);
    if (has_frame()) {
        control()->waiting &= ~bit; // first, or it could get a second offer while it is busy
        if (take_offer(frame)) {
            return true;
        }
    }
    for (size_t tries = 0; was_over && tries < control().slot_count(); ++tries) {
        ControlSlot *oldest = nullptr;
        for (size_t slot = 0; slot < control().slot_count(); ++slot) {
            ControlSlot &one = control()[slot];
            if ((one.left_for & reader_bit(group_)) != 0 &&
                (oldest == nullptr ||
                 one.contents[audience_].sequence() < oldest->contents[audience_].sequence())) {
                oldest = &one;
            }
        }
        if (oldest == nullptr) {
            break;
        }
        oldest->claimed_by |= bit;
        if ((oldest->left_for.fetch_and(~reader_bit(group_)) & reader_bit(group_)) == 0) {
            oldest->claimed_by &= ~bit;
        } else if (const Posting &posting = oldest->contents[audience_];
                   deliver(posting.sequence(), posting.record(), frame)) {
            return true;
        }
    }
    group_drops_ += was_over ? control()->groups[group_].queued.exchange(0) : 0;
    return false;
}

uint64_t Session::drops_of_member() const noexcept {
    auto &uncounted = control()->groups[group_].dropped;
    group_drops_ += !stopped_ && uncounted != 0 ? uncounted.exchange(0) : 0;
    return group_drops_ + damaged_;
}

// Its offer, and the frames that any member of its group may yet get.
uint64_t Session::pending_of_member() const noexcept {
    uint64_t pending = control()->groups[group_].queued + (has_frame() ? 1 : 0);
    for (size_t slot = 0; is_over() && slot < control().slot_count(); ++slot) {
        pending += (control()[slot].left_for & reader_bit(group_)) != 0 ? 1 : 0;
    }
    return std::min<uint64_t>(pending, control().slot_count());
}

// The record is copied before the cursor is moved. Afterwards, the writer could skip the frames
// that follow, lap the ring and overwrite it.
bool Session::take_in_order(gpubuf_frame &frame) {
    // One lap at most, so that a fast writer of damaged frames cannot keep this from its timeout.
    for (const uint64_t most = damaged_ + control().slot_count(); damaged_ <= most;) {
        uint64_t wanted = skippable_ ? acknowledge_skip() : next_sequence_.load();
        if (wanted < next_sequence_) {
            fail_corrupt();
        }
        if (wanted != next_sequence_) {
            next_place_.store(static_cast<size_t>(wanted % control().slot_count()),
                              std::memory_order_relaxed);
            next_sequence_.store(wanted, std::memory_order_release);
        }
        if (!has_frame()) {
            return false;
        }

        const Posting &posting = control()[next_place_].in_order[audience_];
        const uint64_t number = posting.sequence();
        const Record record = posting.record();
        if (skippable_ && !mailbox_.cursor.compare_exchange_strong(wanted, wanted + 1)) {
            continue;
        }
        if (number != wanted) {
            fail_corrupt();
        }
        if (deliver(number, record, frame)) {
            return true;
        }
    }
    return false;
}

// Every reader can write to the record, so nothing in it may lead outside the slot.
void Session::check(const Record &record) const {
    const gpubuf_format &format = memory().format;
    for (size_t i = 0; i < format.plane_count; ++i) {
        if (record.plane_shifts[i] != 0) {
            gpubuf_plane plane = format.planes[i];
            plane.offset += record.plane_shifts[i];
            if (!fits(plane, format.frame_size)) {
                fail_corrupt();
            }
        }
    }
    if (record.slot >= control().slot_count() || record.bytes_used > format.frame_size ||
        (record.flags & ~frame_flags_of(format)) != 0) {
        fail_corrupt();
    }
}

// An early frame is described twice: when it begins, and when it is published.
void Session::describe(const Record &record, bool published, gpubuf_frame &frame) noexcept {
    const gpubuf_format &format = memory().format;
    for (size_t i = 0; i < format.plane_count; ++i) {
        frame.planes[i].offset = format.planes[i].offset + record.plane_shifts[i];
    }
    frame.flags = record.flags | (published ? 0 : GPUBUF_FRAME_ARRIVING);
    frame.timestamp_ns = record.timestamp_ns;
    frame.bytes_used = record.bytes_used;
    const auto meta =
        published ? memory().metadata.read(frame.slot_index) : std::span<const std::byte>{};
    frame.meta = meta.data();
    frame.meta_size = meta.size();

    // Early frames can be published in another order than they began, and a member can get
    // another's older frame. So totals can go back.
    const auto rise = [this](uint64_t &known, uint64_t total) {
        const bool older = (member_ || audience_ == Audience::early) && total < known;
        return older ? 0 : total - std::exchange(known, total);
    };
    const uint64_t dropped_too =
        audience_ == Audience::early ? mailbox_.abandoned_unseen.load() : 0;
    frame.lost_at_source +=
        rise(total_lost_at_source_,
             record.total_lost_at_source - std::min(dropped_too, record.total_lost_at_source));
    frame.lost_to_stall += rise(total_lost_to_stall_, record.total_lost_to_stall);
}

// `number` is the frame's sequence number, unless the reader is early. Returns false if it has
// skipped the frame as damaged.
bool Session::deliver(uint64_t number, const Record &record, gpubuf_frame &frame) {
    check(record);
    const bool early = audience_ == Audience::early;
    const bool arriving = early && control()[record.slot].outcome != ControlSlot::published;
    std::optional<Record> outcome;
    frame.sequence = number;
    if (arriving) {
        frame.sequence = control()[record.slot].expected_sequence;
    } else if (early) {
        frame.sequence = control()[record.slot].contents[Audience::ordinary].sequence();
        check(outcome.emplace(control()[record.slot].contents[Audience::ordinary].record()));
    }
    const bool unwanted = !keeps_damaged_ && is_damaged((outcome ? *outcome : record).flags);
    if ((number < next_sequence_ && !member_) || number == Posting::none ||
        !(unwanted ? holds_.pass_over(record.slot) : holds_.begin(record.slot, frame.sequence))) {
        fail_corrupt();
    }
    next_place_.store(control().place_after(next_place_), std::memory_order_relaxed);
    next_sequence_.store(number + 1, std::memory_order_release);
    gets_only_damaged_.store(unwanted, std::memory_order_relaxed);
    if (unwanted) {
        ++damaged_;
        if (member_) {
            ++control()->groups[group_].damaged;
        }
        return false;
    }
    if (early) {
        holds_.arrivals().open(record.slot);
    }

    frame.dropped =
        (member_ ? drops_of_member() : number - link_->admission.first_sequence - delivered_) -
        reported_drops_;
    reported_drops_ += frame.dropped;
    frame.lost_at_source = frame.lost_to_stall = 0;
    frame.slot_index = record.slot;
    frame.host = memory().buffer->host(record.slot * memory().stride);
    describe(outcome ? *outcome : record, !arriving, frame);
    ++delivered_;
    waiting_since_.store({}, std::memory_order_relaxed);
    return true;
}

bool Session::wait_published(gpubuf_frame &frame, int64_t timeout_ns, Losses losses) {
    holds_.require(frame);
    if (audience_ != Audience::early) {
        return true;
    }
    try {
        if (!holds_.arrivals().wait_published(frame, timeout_ns)) {
            return false;
        }
    } catch (const Error &) {
        frame.flags |= GPUBUF_FRAME_DAMAGED;
        throw;
    }

    const Posting &posting =
        control()[static_cast<size_t>(frame.slot_index)].contents[Audience::ordinary];
    const uint64_t sequence = posting.sequence();
    Record record = posting.record();
    check(record);
    if (losses == Losses::keep) {
        record.total_lost_at_source = record.total_lost_to_stall = 0;
    }
    holds_.renumber(frame, sequence);
    frame.sequence = sequence;
    {
        const std::lock_guard lock{mutex_};
        describe(record, true, frame);
    }
    if (is_damaged(record.flags) && !keeps_damaged_) {
        holds_.arrivals().fail_damaged(frame);
    }
    return true;
}

// The writer works out which slots this frees, so that no publish can fall between two steps.
void Session::stop() noexcept {
    holds_.arrivals().stop();
    {
        const std::lock_guard lock{mutex_};
        stopped_ = true;
        // A member's numbers say nothing of what it has taken. The writer withdraws its offer.
        mailbox_.stopped_at = member_ ? UINT64_MAX : next_sequence_.load();
        control()->stopped |= reader_bit(link_->admission.reader_id);
        if (ready_ != nullptr) {
            ready_->raise();
        }
    }
    control()->slot_released.notify();
    control()->member_changed.notify();
    control()->frame_published.wake();
}

void Session::fail_over() const {
    if (stopped_) {
        fail(GPUBUF_END, "the reader has been stopped");
    }
    const int32_t status = control()->end_status;
    if (status == 0) {
        fail(GPUBUF_ERROR_NO_WRITER, "the ring's writer has died; frames that are held stay valid",
             ", and a new reader can connect once it runs again");
    }
    const std::string message{control()->end_message.begin(), control()->end_message.end()};
    // No writer ends with a timeout, which would have the caller try again for ever.
    if (status > 0 || status < GPUBUF_END || status == GPUBUF_ERROR_TIMEOUT || message[0] == '\0') {
        fail_corrupt();
    }
    fail(static_cast<gpubuf_status>(status), printable(message.c_str()));
}

void Session::signal_through(PollableFlag *flag) noexcept {
    const std::lock_guard lock{mutex_};
    ready_ = flag;
    if (ready_ != nullptr) {
        update_readiness();
    }
}

// Asks for a wake-up byte before the last look, so that no frame falls between the two.
void Session::update_readiness() noexcept {
    // The writer may withdraw the frame, and then sends no byte.
    bool had_frame = has_frame() && !is_held_back();
    if (!had_frame) {
        ready_->lower();
        link_.drain();
        control()->polling |= reader_bit(link_->admission.reader_id);
        had_frame = ask();
    }
    if (had_frame || has_news() || is_over()) {
        ready_->raise();
    }
}

gpubuf_reader_stats Session::stats() const noexcept {
    const std::lock_guard lock{mutex_};
    const Admission &admission = link_->admission;
    const uint64_t cursor = skippable_ && !latest_ ? mailbox_.cursor & ~Mailbox::skipped : 0;
    const uint64_t next = std::max<uint64_t>(cursor, next_sequence_);
    const uint64_t end = std::max<uint64_t>(control()->posted[audience_], next);
    // A latest-frame reader will get the last of the unseen frames, or a newer one.
    const uint64_t unseen = end - next;
    const uint64_t pending = stopped_  ? 0
                             : member_ ? pending_of_member()
                             : latest_ ? std::min<uint64_t>(unseen, has_frame() ? 1 : 0)
                                       : unseen;
    const uint64_t dropped =
        member_ ? drops_of_member() : end - admission.first_sequence - delivered_ - pending;
    return {.struct_size = 0,
            .held = holds_.count(),
            .published = delivered_ + dropped + pending,
            .delivered = delivered_,
            .dropped = dropped,
            .pending = pending,
            .lost_at_source = total_lost_at_source_ - admission.total_lost_at_source,
            .lost_to_stall = total_lost_to_stall_ - admission.total_lost_to_stall,
            .slot_count = control().slot_count(),
            .damaged = damaged_};
}

uint64_t Session::unreported_drops() const noexcept {
    const uint64_t dropped = stats().dropped;
    const std::lock_guard lock{mutex_};
    return dropped - std::min(dropped, reported_drops_);
}

} // namespace gpubuf::impl
