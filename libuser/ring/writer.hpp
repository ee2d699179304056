// SPDX-License-Identifier: MIT
// A ring's writer: acquiring, publishing and ending.
#pragma once

#include "ring/reader_table.hpp"
#include "ring/slot_table.hpp"
#include "ring/subscription.hpp"
#include "slots.hpp"

#include <mutex>

namespace gpubuf::impl {

/// Its lock is private to the process, and never held while waiting.
class Writer {
public:
    using PlaneShifts = std::array<uint32_t, GPUBUF_MAX_PLANES>;

    Writer(const gpubuf_format &format, size_t slot_count, const gpubuf_memory_options &options);

    [[nodiscard]] const Slots &slots() const noexcept { return *slots_; }
    [[nodiscard]] const PrivateFd &control_fd() const noexcept { return control_fd_; }
    [[nodiscard]] const std::shared_ptr<const RingMemory> &memory() const noexcept {
        return memory_;
    }

    /// Empty after the timeout. Throws GPUBUF_END once the ring has ended, as publish() does.
    std::optional<size_t> acquire(int64_t timeout_ns);
    void publish(size_t slot, const gpubuf_publish_options &options,
                 const PlaneShifts &shifts = {});

    /// Returns whether the slot was acquired.
    bool release(size_t slot) noexcept;

    /// For an SDK's allocator: acquires a slot that it does not have already, and releases it.
    std::optional<size_t> lend() { return try_acquire(true); }
    void take_back(size_t slot) noexcept;

    void end(gpubuf_status status, std::string_view message) noexcept;
    [[nodiscard]] gpubuf_ring_stats stats() const noexcept;

    /// Adds a reader, or returns nothing if the ring is full. `welcome` is called before the first
    /// wake-up byte can be sent on `socket`, and must not wait or call back in.
    std::optional<Admission> join(gpubuf_read_mode mode, PrivateFd &socket,
                                  const std::function<void(const Admission &)> &welcome = {});

    /// Takes back all that the reader had, and closes its socket.
    void leave(size_t reader_id) noexcept;

private:
    [[nodiscard]] const Control &control() const noexcept { return memory_->control; }
    [[nodiscard]] bool ended() const noexcept { return end_status_ != GPUBUF_OK; }
    std::optional<size_t> try_acquire(bool to_lend);
    bool post(const Record &record) noexcept;
    void post_end() const noexcept;

    std::shared_ptr<const Slots> slots_;
    PrivateFd control_fd_;
    std::shared_ptr<const RingMemory> memory_;

    mutable std::mutex mutex_; // guards the rest
    SlotTable states_{control()};
    ReaderTable readers_{control()};
    size_t newest_slot_ = 0; // what any mailbox that is not empty has on offer
    uint64_t published_ = 0;
    std::atomic<size_t> next_place_ = 0; // published_ % the slot count; a hint without the lock
    uint64_t lost_at_source_ = 0;
    uint64_t lost_to_stall_ = 0;
    gpubuf_status end_status_ = GPUBUF_OK; // while the stream runs
    std::array<char, ControlHeader::end_message_size> end_message_{};
};

[[noreturn]] void fail_full();

/// Joins a reader in the writer's own process.
Subscription join_here(const std::shared_ptr<Writer> &writer, const gpubuf_reader_options &options);

} // namespace gpubuf::impl
