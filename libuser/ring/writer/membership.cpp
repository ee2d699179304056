// SPDX-License-Identifier: MIT
// Readers joining and leaving, and the thread that gives a group's frames to its members.
#include "base/error.hpp"
#include "ring/writer/writer.hpp"

namespace gpubuf::impl {

bool Writer::wait_for_readers(uint32_t count, int64_t timeout_ns) const {
    if (count > GPUBUF_MAX_READERS) {
        fail(GPUBUF_ERROR_INVALID, "cannot wait for ", count, " readers: a ring has at most ",
             GPUBUF_MAX_READERS);
    }
    return readers_changed_.wait(Deadline{timeout_ns}, [&] {
        const std::lock_guard lock{mutex_};
        require_running();
        return std::cmp_greater_equal(std::popcount(readers_.listening()), count);
    });
}

Verdict::Code Writer::join(const ReaderProfile &profile, PrivateFd &socket,
                           const std::function<void(const Admission &)> &welcome) {
    std::unique_lock lock{mutex_};
    const uint64_t posted = channels_[profile.audience].posted;
    const auto id = readers_.prepare_id(profile.audience, posted);
    if (!id) {
        return Verdict::full;
    }
    std::optional<size_t> group;
    if (profile.group[0] != '\0') {
        if (!groups_.admits(profile)) {
            return Verdict::unlike_group;
        }
        if (!dispatcher_->thread) {
            dispatcher_->thread = Thread{"gpubuf-groups", [this] { dispatch_until_stopped(); }};
        }
        control()->mailboxes[*id].group =
            static_cast<uint32_t>(group.emplace(groups_.prepare(profile)));
    }
    post_end(); // an earlier reader may have overwritten it
    welcome({*id, posted, posted_losses_.first, posted_losses_.second});
    readers_.add(*id, profile, std::move(socket));
    if (group) {
        groups_.add(*id, *group);
    }
    first_posted_[*id] = posted;
    stall_.lagging &= ~reader_bit(*id);
    frames_skipped_[*id] = 0;
    if (std::cmp_greater_equal(std::popcount(readers_.listening()), awaited_readers_)) {
        awaited_readers_ = 0;
    }
    lock.unlock();
    readers_changed_.notify();
    control()->slot_released.notify(); // a camera may have been waiting for this reader
    return Verdict::accepted;
}

void Writer::leave(size_t reader_id, Parting parting) noexcept {
    PrivateFd closed_outside_the_lock;
    {
        const std::lock_guard lock{mutex_};
        if (parting == Parting::gone) {
            groups_.drop_held(reader_id);
        }
        groups_.remove(reader_id);
        table_.forget(reader_id);
        closed_outside_the_lock = readers_.remove(reader_id);
    }
    control()->frame_published.wake(); // in case the reader had overwritten it
    control()->slot_released.wake();
}

// A publish offers its frame itself. This thread is for a member that becomes free.
void Writer::dispatch_until_stopped() noexcept {
    auto alarm = Clock::time_point::max();
    const auto has_new_alarm = [&] {
        auto lock = lock_spinning(mutex_);
        const bool has_changed = groups_.dispatch();
        const auto next = groups_.alarm();
        lock.unlock();
        if (has_changed) {
            control()->frame_published.notify();
            control()->slot_released.notify();
        }
        return std::exchange(alarm, next) != next || dispatcher_->is_stopping;
    };
    // It also looks once a second, in case a reader has corrupted the signal.
    while (!dispatcher_->is_stopping) {
        control()->member_changed.wait(Deadline{1'000'000'000}.by(alarm), has_new_alarm);
    }
}

} // namespace gpubuf::impl
