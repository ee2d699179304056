// SPDX-License-Identifier: MIT
#include "ring/writer.hpp"

#include "format/format.hpp"
#include "memory/memfd.hpp"
#include "os/new_fd.hpp"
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
                             .control = {control_fd_.of("this ring"), slot_count}}} {}

std::optional<size_t> Writer::try_acquire(bool to_lend) {
    const std::lock_guard lock{mutex_};
    if (ended()) {
        fail_ended();
    }
    return states_.acquire(to_lend);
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
        if (!states_.is_acquired(slot)) {
            return false;
        }
        states_[slot].acquired = false;
    }
    control()->slot_released.notify();
    return true;
}

void Writer::take_back(size_t slot) noexcept {
    {
        const std::lock_guard lock{mutex_};
        SlotTable::State &state = states_[slot];
        state.acquired = !std::exchange(state.lent, false) && state.acquired;
    }
    control()->slot_released.notify();
}

void Writer::publish(size_t slot, const gpubuf_publish_options &options,
                     const PlaneShifts &shifts) {
    control()[next_place_].in_order.prepare();
    const auto [bytes_used, flags] = contents_of(memory_->format, options);

    std::unique_lock lock{mutex_};
    if (!states_.is_acquired(slot)) {
        fail(GPUBUF_ERROR_INVALID, "cannot publish slot ", slot, ": it is not acquired");
    }
    if (ended()) {
        fail_ended();
    }
    states_[slot].acquired = false;
    const bool freed = post({.slot = static_cast<uint32_t>(slot),
                             .flags = flags,
                             .timestamp_ns = options.timestamp_ns,
                             .bytes_used = bytes_used,
                             .total_lost_at_source = lost_at_source_ += options.lost_at_source,
                             .total_lost_to_stall = lost_to_stall_ += options.lost_to_stall,
                             .plane_shifts = shifts});
    lock.unlock();

    control()->frame_published.notify();
    if (freed) {
        control()->slot_released.notify();
    }
}

// Gives a frame to the readers. Returns whether that may have freed a slot.
bool Writer::post(const Record &record) noexcept {
    control()[next_place_].in_order.post(published_, record);
    next_place_.store(control().place_after(next_place_), std::memory_order_relaxed);
    states_[record.slot].given = readers_.all();
    states_[record.slot].sequence = published_;

    ReaderSet untaken = 0;
    if (readers_.latest() != 0) {
        control()[record.slot].contents.post(published_, record);
        untaken = readers_.offer(record.slot);
        states_[std::exchange(newest_slot_, record.slot)].given &= ~untaken;
    }
    control()->published.store(++published_, std::memory_order_release);

    if (control()->polling != 0) {
        readers_.wake(control()->polling.exchange(0));
    }
    return untaken != 0 || readers_.listening() == 0;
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
        readers_.wake(readers_.all());
    }
    control()->frame_published.wake();
    control()->slot_released.wake();
}

gpubuf_ring_stats Writer::stats() const noexcept {
    const std::lock_guard lock{mutex_};
    return {.struct_size = 0,
            .readers = static_cast<uint32_t>(std::popcount(readers_.listening())),
            .slot_count = slots_->count(),
            .slots_in_use = states_.count_in_use(),
            .published = published_,
            .lost_at_source = lost_at_source_,
            .lost_to_stall = lost_to_stall_};
}

std::optional<Admission> Writer::join(gpubuf_read_mode mode, PrivateFd &socket,
                                      const std::function<void(const Admission &)> &welcome) {
    const std::lock_guard lock{mutex_};
    const auto id = readers_.prepare_id(published_);
    if (!id) {
        return std::nullopt;
    }
    post_end(); // an earlier reader may have overwritten it
    const Admission admission{*id, published_, lost_at_source_, lost_to_stall_};
    if (welcome) {
        welcome(admission);
    }
    readers_.add(*id, mode, std::move(socket));
    return admission;
}

void Writer::leave(size_t reader_id) noexcept {
    PrivateFd closed_outside_the_lock;
    {
        const std::lock_guard lock{mutex_};
        states_.forget(reader_id);
        closed_outside_the_lock = readers_.remove(reader_id);
    }
    control()->frame_published.wake(); // in case the reader had overwritten it
    control()->slot_released.wake();
}

void fail_full() {
    fail(GPUBUF_ERROR_LIMIT, "the ring has its ", GPUBUF_MAX_READERS,
         " readers already; wait for one to leave");
}

Subscription join_here(const std::shared_ptr<Writer> &writer,
                       const gpubuf_reader_options &options) {
    if (options.gpu != GPUBUF_NO_GPU) {
        (void)writer->slots().buffer().device(options.gpu);
    }

    // These carry only wake-up bytes, so a fork between the two does no harm.
    std::array<int, 2> ends{};
    checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()),
            "cannot make a socket for the reader");
    std::array fds{Fd{ends[0]}, Fd{ends[1]}};
    for (Fd &fd : fds) {
        fd = adopt(fd.release(), "cannot make a socket for the reader");
    }
    PrivateFd writers_end{[&fds] { return std::move(fds[0]); }};
    PrivateFd readers_end{[&fds] { return std::move(fds[1]); }};

    const auto admission = writer->join(static_cast<gpubuf_read_mode>(options.mode), writers_end);
    if (!admission) {
        fail_full();
    }
    return {writer->memory(), *admission, std::move(readers_end), writer};
}

} // namespace gpubuf::impl
