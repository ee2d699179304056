// SPDX-License-Identifier: MIT
// Waiting: deadlines, and sleeping until a lock-free condition comes true.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <mutex>
#include <optional>

namespace gpubuf::impl {

using Clock = std::chrono::steady_clock;

class Deadline {
public:
    /// A negative timeout never ends.
    explicit Deadline(int64_t timeout_ns) noexcept;

    [[nodiscard]] bool passed() const noexcept { return at_ && Clock::now() >= *at_; }

    /// This deadline, or `limit` from now if that is sooner.
    [[nodiscard]] Deadline within(std::chrono::nanoseconds limit) const noexcept;

    /// This deadline, or `time` if that is sooner.
    [[nodiscard]] Deadline by(Clock::time_point time) const noexcept;

    /// Empty for a deadline that never comes.
    [[nodiscard]] std::optional<timespec> remaining() const noexcept;

    /// As a timeout: negative for a deadline that never comes.
    [[nodiscard]] int64_t remaining_ns() const noexcept;

private:
    std::optional<Clock::time_point> at_;
};

/// Wakes threads, of any process if it lies in shared memory. With nobody asleep, notify() is one
/// load. The condition must be written and read with sequentially consistent atomics, or a wake-up
/// can be lost. A sleeper that dies leaves nothing to repair.
class Signal {
public:
    void notify() noexcept {
        if ((word_ & has_sleepers) != 0) {
            wake();
        }
    }

    /// Whatever the word says: for when another process may have died before its notify().
    void wake() noexcept;

    /// Returns whether `condition` came true in time.
    template <class Condition> bool wait(const Deadline &deadline, Condition condition) {
        while (!condition()) {
            if (deadline.passed()) {
                return false;
            }
            const uint32_t seen = word_ |= has_sleepers;
            if (condition()) {
                break;
            }
            sleep(seen, deadline);
        }
        return true;
    }

private:
    void sleep(uint32_t seen, const Deadline &deadline) noexcept;

    static constexpr uint32_t has_sleepers = 1; // the other bits count wake-ups
    std::atomic<uint32_t> word_ = 0;
};

/// Locks a mutex that others hold only briefly. It spins for a moment first, because sleeping on
/// the mutex would cost far more than the wait.
inline std::unique_lock<std::mutex> lock_spinning(std::mutex &mutex) noexcept {
    constexpr int most_tries = 1000; // some tens of microseconds
    for (int tries = 0; tries < most_tries; ++tries) {
        if (mutex.try_lock()) {
            return {mutex, std::adopt_lock};
        }
    }
    return std::unique_lock{mutex};
}

} // namespace gpubuf::impl
