// SPDX-License-Identifier: MIT
// A ring's writer: acquiring, publishing and ending.
//
// A frame that streams are still writing waits in the commit queue, and the completion thread posts
// it when their fences have passed. The GPU itself never writes the control block. So readers of
// every kind get such a frame as they get any other, and a killed writer delivers
// nothing more, although its queued kernels may still run.
//
// The other parts of the class: membership.cpp adds and removes readers, early.cpp serves early
// readers, skipping.cpp takes frames back from readers that are behind, and report.cpp says who
// those are.
#pragma once

#include "os/thread.hpp"
#include "ring/shared/stream_inputs.hpp"
#include "ring/shared/subscription.hpp"
#include "ring/writer/commit_queue.hpp"
#include "ring/writer/groups.hpp"
#include "slots.hpp"

#include <mutex>
#include <thread>

namespace gpubuf::impl {

inline int64_t resolve_timestamp(int64_t given) noexcept {
    return given != GPUBUF_TIMESTAMP_NOW
               ? given
               : std::chrono::nanoseconds{Clock::now().time_since_epoch()}.count();
}

/// Its lock is private to the process, and never held while waiting or while calling CUDA. The
/// completion thread takes it inside the fences' lock.
class Writer {
public:
    Writer(const gpubuf_format &format, size_t slot_count, const gpubuf_memory_options &memory,
           const gpubuf_ring_options &options);

    [[nodiscard]] const Slots &slots() const noexcept { return *slots_; }
    [[nodiscard]] const PrivateFd &control_fd() const noexcept { return control_fd_; }
    [[nodiscard]] const std::shared_ptr<const RingMemory> &memory() const noexcept {
        return memory_;
    }

    /// Empty after the timeout. Throws once the ring has ended, as publish() does.
    std::optional<size_t> acquire(int64_t timeout_ns);
    void queue(size_t slot);
    std::byte *tie(size_t slot, cuda::Stream stream, int gpu);
    void publish(size_t slot, const gpubuf_publish_options &options);

    void begin(size_t slot, int64_t timestamp_ns);
    void advance(size_t slot, uint64_t bytes);
    void abandon(size_t slot);

    /// In the ring's buffer. Throws, with the reason, if the slots have no progress words.
    [[nodiscard]] size_t progress_offset(size_t slot) const;

    /// Returns whether the slot was acquired.
    bool release(size_t slot) noexcept;

    /// For an SDK's allocator: acquires a slot that it does not have already, and releases it.
    std::optional<size_t> lend(size_t size);
    void end_loan(size_t slot) noexcept;

    /// Readers see the end after the queued frames. flush() waits for that.
    void end(gpubuf_status status, std::string_view message) noexcept;
    void flush() noexcept;

    [[nodiscard]] gpubuf_ring_stats stats() const noexcept;

    /// With the frames that wait for a stream.
    [[nodiscard]] uint64_t count_published() const noexcept;

    /// For a camera's ring. Unless it is live, it gives no slot until `readers` readers have
    /// joined, and none while no reader has asked for a frame.
    void serve_camera(uint32_t readers) noexcept;

    /// All but the ID and the path, which are the server's.
    void report(gpubuf_ring_report &report) const noexcept;

    /// Returns false after the timeout. Throws once the ring has ended.
    bool wait_for_readers(uint32_t count, int64_t timeout_ns) const;

    /// Adds a reader, unless it refuses. `welcome` is called before the first wake-up byte can be
    /// sent on `socket`, and must not wait or call back in.
    Verdict::Code join(const ReaderProfile &profile, PrivateFd &socket,
                       const std::function<void(const Admission &)> &welcome);

    /// Takes back all that the reader had, and closes its socket. A reader that is dismissed, when
    /// the ring is destroyed, can still finish with the frames that it holds.
    enum class Parting { gone, dismissed };
    void leave(size_t reader_id, Parting parting = Parting::gone) noexcept;

private:
    // How far one audience's postings have got.
    struct Channel {
        uint64_t posted = 0;
        std::atomic<size_t> next_place = 0; // posted % the slot count; a hint without the lock
        size_t newest_slot = 0;             // what any mailbox that is not empty has on offer
    };

    // A reader that had unread frames while the writer was waiting, and has done nothing since.
    struct Laggard {
        Clock::time_point since;
        uint64_t posted;   // its audience's frames at that time
        uint64_t finished; // those of them that it had released, or never got
    };

    struct Stall {
        std::optional<Clock::time_point> since;
        Clock::time_point next_skip = Clock::time_point::max();
        ReaderSet lagging = 0;
    };

    struct Dispatcher {
        explicit Dispatcher(const Control &its) noexcept : control{its} {}

        ~Dispatcher() {
            is_stopping = true;
            control->member_changed.wake();
        }

        const Control &control;
        std::atomic<bool> is_stopping = false;
        Thread thread; // from when the first group has a member
    };

    void dispatch_until_stopped() noexcept;

    [[nodiscard]] const Control &control() const noexcept { return memory_->control; }
    [[nodiscard]] bool ended() const noexcept { return end_status_ != GPUBUF_OK; }
    void require_running() const;
    SlotEntry &require(size_t slot, SlotEvent event, const char *verb);
    [[nodiscard]] bool is_live() const noexcept { return memory_->pace == Pace::live; }
    [[nodiscard]] bool is_wanted() const noexcept;
    std::optional<size_t> try_acquire(Loan loan, Clock::time_point *next_skip = nullptr);
    std::optional<size_t> wait_for_slot(const Deadline &deadline);
    bool release(size_t slot, std::unique_lock<std::mutex> lock) noexcept;

    // A slot has fences for each of these, since one that is kept can have both at once.
    enum class Stage { publish, release };
    void fence(size_t slot, Stage stage, const Ties &ties) noexcept;
    void fence_passed(size_t token, cuda::Result result) noexcept;
    void commit(std::unique_lock<std::mutex> lock) noexcept;

    [[nodiscard]] uint64_t posted_to(size_t reader_id) const noexcept;
    [[nodiscard]] uint64_t first_unread(size_t reader_id, uint64_t cursor) const noexcept;
    [[nodiscard]] std::optional<size_t> oldest_unread(Loan loan, bool spare_newest) const noexcept;
    std::optional<size_t> take_back(Loan loan, bool blocks_publishing) noexcept;
    bool note_stall(bool blocks_publishing) noexcept;
    bool skip_if_late(size_t reader_id, uint32_t kept, Clock::time_point now) noexcept;
    bool skip(size_t reader_id, uint64_t cursor, uint64_t new_cursor) noexcept;
    [[nodiscard]] gpubuf_reader_info describe(size_t reader_id, uint32_t kept) const noexcept;

    bool post(const Record &record) noexcept;
    bool post_to(Audience audience, const Record &record) noexcept;
    void post_early(const Record &record, ControlSlot::Outcome outcome) noexcept;
    void finish_early(const Record &record) noexcept;
    void cut(size_t slot) noexcept;
    void note_unseen(SlotEntry &entry, ReaderSet readers) noexcept;
    void set_end(gpubuf_status status, std::string_view message) noexcept;
    void post_end() const noexcept;
    void announce_end(std::unique_lock<std::mutex> lock) noexcept;

    std::shared_ptr<const Slots> slots_;
    PrivateFd control_fd_;
    std::shared_ptr<const RingMemory> memory_;
    const int default_gpu_;
    const std::chrono::nanoseconds stall_timeout_; // 0 for none

    mutable Signal readers_changed_; // or the ring has ended

    mutable std::mutex mutex_; // guards the rest
    bool camera_ = false;
    uint32_t awaited_readers_ = 0; // 0 once that many have joined
    SlotTable table_;
    ReaderTable readers_{control()};
    Groups groups_{control(), table_, readers_};
    CommitQueue queue_{slots_->count()};
    std::vector<Inputs> inputs_; // of each slot that waits for its streams
    PerAudience<Channel> channels_;
    Channel &ordinary_ = channels_[Audience::ordinary];
    Channel &early_ = channels_[Audience::early];
    size_t arriving_ = 0; // frames that have begun, and are not yet published or abandoned
    uint64_t damaged_ = 0;
    uint64_t damaged_in_a_row_ = 0;
    uint64_t lost_at_source_ = 0;
    uint64_t lost_to_stall_ = 0;
    std::pair<uint64_t, uint64_t> posted_losses_; // those two, without the queued frames'
    gpubuf_status end_status_ = GPUBUF_OK;        // while the stream runs
    std::array<char, ControlHeader::end_message_size> end_message_{};
    bool faulted_ = false;        // a frame's stream failed, so no later frame is delivered
    Stall stall_;                 // from a failed acquire to the next one that succeeds
    std::thread::id publisher_;   // of the last frame
    Clock::time_point posted_at_; // of a live ring's newest frame
    std::array<Laggard, GPUBUF_MAX_READERS> laggards_{};
    std::array<uint64_t, GPUBUF_MAX_READERS> frames_skipped_{};
    std::array<uint64_t, GPUBUF_MAX_READERS> first_posted_{}; // when each joined
    ParentOnly<Dispatcher> dispatcher_{control()};

    ParentOnly<cuda::Fences> fences_; // last, so that it drains while the rest is still there
};

} // namespace gpubuf::impl
