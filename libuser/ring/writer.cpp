// SPDX-License-Identifier: MIT
#include "ring/writer.hpp"

#include "format/format.hpp"
#include "memory/memfd.hpp"
#include "os/new_fd.hpp"
#include "os/socket.hpp"
#include "os/trace.hpp"

#include <fcntl.h>
#include <sys/socket.h>

namespace gpubuf::impl {
namespace {

std::shared_ptr<const Slots> make_slots(const gpubuf_format &format, size_t count,
                                        const gpubuf_memory_options &options) {
    check_format(format);
    if (count < 2) { // a latest-frame reader's offer would take the only one
        fail(GPUBUF_ERROR_INVALID, "a ring has 2 to ", GPUBUF_MAX_SLOTS, " slots, not ", count);
    }
    return std::make_shared<const Slots>(static_cast<size_t>(format.frame_size), count, options);
}

// The last seal keeps one reader from sealing it against the next.
Fd make_control_fd(size_t slot_count) {
    Fd fd = make_memfd("control", Control::size_for(slot_count));
    checked(fcntl(fd.get(), F_ADD_SEALS, F_SEAL_SEAL), "cannot seal a memfd");
    return fd;
}

template <class Visit> void for_each_reader(ReaderSet readers, Visit visit) {
    for (; readers != 0; readers &= readers - 1) {
        visit(static_cast<size_t>(std::countr_zero(readers)));
    }
}

struct Contents {
    uint64_t bytes_used;
    uint32_t flags;
};

// Past `bytes_used` a slot still has an earlier frame, so a picture that ends early is damaged.
Contents contents_of(const gpubuf_format &format, const gpubuf_publish_options &options) {
    const bool empty = (options.flags & GPUBUF_PUBLISH_EMPTY) != 0;
    const uint32_t flags = options.flags & ~GPUBUF_PUBLISH_EMPTY;
    if (options.bytes_used > format.frame_size || (flags & ~GPUBUF_FRAME_DAMAGED) != 0) {
        fail(GPUBUF_ERROR_INVALID, "cannot publish ", options.bytes_used, " bytes with flags ",
             hex_text(options.flags), ": a frame has at most ", format.frame_size,
             ", and the flags are GPUBUF_FRAME_DAMAGED and GPUBUF_PUBLISH_EMPTY");
    }
    if (empty && options.bytes_used != 0) {
        fail(GPUBUF_ERROR_INVALID, "an empty frame cannot have ", options.bytes_used, " bytes");
    }
    if (!empty && options.bytes_used == 0) {
        return {format.frame_size, flags};
    }
    const bool whole = covers(options.bytes_used, {format.planes, format.plane_count});
    return {options.bytes_used, whole ? flags : GPUBUF_FRAME_DAMAGED};
}

[[noreturn]] void fail_ended() {
    fail(GPUBUF_END, "the ring has ended");
}

} // namespace

Writer::Writer(const gpubuf_format &format, size_t slot_count, const gpubuf_memory_options &options)
    : slots_{make_slots(format, slot_count, options)}, control_fd_{[=] {
          return make_control_fd(slot_count);
      }},
      memory_{new RingMemory{.format = format,
                             .stride = slots_->stride(),
                             .buffer = {slots_, &slots_->buffer()},
                             .control = {control_fd_.of("this ring"), slot_count}}},
      states_(slot_count) {}

bool Writer::in_use(size_t slot) const noexcept {
    const SlotState &state = states_[slot];
    if (state.given == 0) {
        return false;
    }
    ReaderSet waited_for = state.given & ~control()[slot].released;
    for_each_reader(waited_for & control()->stopped, [&](size_t seat) {
        if (state.sequence >= control()->mailboxes[seat].stopped_at) {
            waited_for &= ~(ReaderSet{1} << seat);
        }
    });
    return waited_for != 0;
}

std::optional<size_t> Writer::try_acquire(bool to_lend) {
    const std::lock_guard lock{mutex_};
    if (ended()) {
        fail_ended();
    }
    for (size_t tried = 0; tried < states_.size(); ++tried) {
        const size_t slot = next_slot_;
        next_slot_ = control().place_after(slot);
        SlotState &state = states_[slot];
        if (!state.acquired && !(to_lend && state.lent) && !in_use(slot)) {
            // No reader has the slot, so none sets a bit again until after the next publish.
            control()[slot].released.store(0, std::memory_order_relaxed);
            state = {.given = 0, .acquired = true, .lent = state.lent || to_lend};
            return slot;
        }
    }
    return std::nullopt;
}

std::optional<size_t> Writer::acquire(int64_t timeout_ns) {
    slots_->buffer().require_no_reset();
    auto slot = try_acquire(false);
    if (!slot && timeout_ns != 0) {
        const TraceRange range{"wait for a ring slot"};
        control()->slot_released.wait(Deadline{timeout_ns},
                                      [&] { return (slot = try_acquire(false)).has_value(); });
    }
    return slot;
}

bool Writer::release(size_t slot) noexcept {
    {
        const std::lock_guard lock{mutex_};
        if (slot >= states_.size() || !std::exchange(states_[slot].acquired, false)) {
            return false;
        }
    }
    control()->slot_released.notify();
    return true;
}

void Writer::take_back(size_t slot) noexcept {
    {
        const std::lock_guard lock{mutex_};
        SlotState &state = states_[slot];
        state.acquired = !std::exchange(state.lent, false) && state.acquired;
    }
    control()->slot_released.notify();
}

void Writer::publish(size_t slot, const gpubuf_publish_options &options,
                     const PlaneShifts &shifts) {
    control()[next_place_].in_order.prepare();
    const auto [bytes_used, flags] = contents_of(memory_->format, options);

    std::unique_lock lock{mutex_};
    if (slot >= states_.size() || !states_[slot].acquired) {
        fail(GPUBUF_ERROR_INVALID, "cannot publish slot ", slot, ": it is not acquired");
    }
    if (ended()) {
        fail_ended();
    }
    const Record record{.slot = static_cast<uint32_t>(slot),
                        .flags = flags,
                        .timestamp_ns = options.timestamp_ns,
                        .bytes_used = bytes_used,
                        .total_lost_at_source = lost_at_source_ += options.lost_at_source,
                        .total_lost_to_stall = lost_to_stall_ += options.lost_to_stall,
                        .plane_shifts = shifts};
    control()[next_place_].in_order.post(published_, record);
    next_place_.store(control().place_after(next_place_), std::memory_order_relaxed);
    states_[slot].given = readers_;
    states_[slot].sequence = published_;
    states_[slot].acquired = false;
    const bool withdrew = latest_readers_ != 0 && offer_to_latest_readers(slot, record);
    control()->published.store(++published_, std::memory_order_release);

    if (control()->wants_nudge != 0) {
        nudge(control()->wants_nudge.exchange(0) & readers_);
    }
    const bool freed = withdrew || listening() == 0;
    lock.unlock();

    control()->frame_published.notify();
    if (freed) {
        control()->slot_released.notify();
    }
}

// Returns whether it withdrew an offer of the previous frame.
bool Writer::offer_to_latest_readers(size_t slot, const Record &record) noexcept {
    control()[slot].contents.post(published_, record);
    ReaderSet untaken = 0;
    for_each_reader(latest_readers_, [&](size_t seat) {
        if (control()->mailboxes[seat].offer.exchange(record.slot + 1) != 0) {
            untaken |= ReaderSet{1} << seat;
        }
    });
    states_[std::exchange(newest_slot_, slot)].given &= ~untaken;
    return untaken != 0;
}

void Writer::nudge(ReaderSet readers) const noexcept {
    for_each_reader(readers, [this](size_t seat) { send_bytes(sockets_[seat].get(), "", 1); });
}

void Writer::post_end() const noexcept {
    if (ended()) {
        std::ranges::copy(end_message_, control()->end_message.begin());
    }
    control()->end_status = end_status_;
}

void Writer::end(gpubuf_status status, std::string_view message) noexcept {
    {
        const std::lock_guard lock{mutex_};
        if (ended()) {
            return;
        }
        end_status_ = status;
        message = message.empty() ? "the ring's writer has failed" : message;
        std::ranges::copy(clip(message, end_message_.size() - 1), end_message_.begin());
        post_end();
        nudge(readers_);
    }
    control()->frame_published.wake();
    control()->slot_released.wake();
}

gpubuf_ring_stats Writer::stats() const noexcept {
    const std::lock_guard lock{mutex_};
    gpubuf_ring_stats stats{.struct_size = 0,
                            .readers = static_cast<uint32_t>(std::popcount(listening())),
                            .slot_count = states_.size(),
                            .slots_in_use = 0,
                            .published = published_,
                            .lost_at_source = lost_at_source_,
                            .lost_to_stall = lost_to_stall_};
    for (size_t slot = 0; slot < states_.size(); ++slot) {
        stats.slots_in_use += in_use(slot) ? 1 : 0;
    }
    return stats;
}

// Writes afresh all that a new reader will go by, whatever an earlier one has left there. In a
// sound block this changes nothing that another reader looks at.
void Writer::clear_seat(size_t seat) const noexcept {
    const ReaderSet others = ~(ReaderSet{1} << seat);
    control()->mailboxes[seat].offer = 0;
    control()->stopped &= others;
    control()->published = published_;
    post_end();
    for (size_t slot = 0; slot < states_.size(); ++slot) {
        control()[slot].released &= others;
        Posting &posting = control()[slot].in_order;
        if (posting.sequence() != Posting::none && posting.sequence() >= published_) {
            posting.post(Posting::none, {});
        }
    }
}

std::optional<Seat> Writer::join(gpubuf_read_mode mode, PrivateFd &socket,
                                 const std::function<void(const Seat &)> &welcome) {
    const std::lock_guard lock{mutex_};
    const auto number = static_cast<size_t>(std::countr_one(readers_));
    if (number == GPUBUF_MAX_READERS) {
        return std::nullopt;
    }
    const Seat seat{number, published_, lost_at_source_, lost_to_stall_};
    clear_seat(number);
    if (welcome) {
        welcome(seat);
    }
    readers_ |= ReaderSet{1} << number;
    latest_readers_ |= ReaderSet{mode == GPUBUF_READ_LATEST} << number;
    sockets_[number] = std::move(socket);
    return seat;
}

void Writer::leave(size_t seat) noexcept {
    PrivateFd closed_outside_the_lock;
    {
        const std::lock_guard lock{mutex_};
        const ReaderSet others = ~(ReaderSet{1} << seat);
        readers_ &= others;
        latest_readers_ &= others;
        for (SlotState &state : states_) {
            state.given &= others;
        }
        closed_outside_the_lock = std::move(sockets_[seat]);
    }
    control()->frame_published.wake(); // in case the reader had scribbled on it
    control()->slot_released.wake();
}

void fail_no_seat() {
    fail(GPUBUF_ERROR_LIMIT, "the ring has its ", GPUBUF_MAX_READERS,
         " readers already; wait for one to leave");
}

Feed join_here(const std::shared_ptr<Writer> &writer, const gpubuf_reader_options &options) {
    if (options.gpu != GPUBUF_NO_GPU) {
        (void)writer->slots().buffer().device(options.gpu);
    }

    // These carry only nudges, so a fork between the two does no harm.
    std::array<int, 2> ends{};
    checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()),
            "cannot make a socket for the reader");
    std::array fds{Fd{ends[0]}, Fd{ends[1]}};
    for (Fd &fd : fds) {
        fd = adopt(fd.release(), "cannot make a socket for the reader");
    }
    PrivateFd writers_end{[&fds] { return std::move(fds[0]); }};
    PrivateFd readers_end{[&fds] { return std::move(fds[1]); }};

    const auto seat = writer->join(static_cast<gpubuf_read_mode>(options.mode), writers_end);
    if (!seat) {
        fail_no_seat();
    }
    return {writer->memory(), *seat, std::move(readers_end), writer};
}

} // namespace gpubuf::impl
