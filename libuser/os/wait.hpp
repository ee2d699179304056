// SPDX-License-Identifier: MIT
// Waiting: deadlines, and sleeping until a lock-free condition comes true.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <ctime>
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

    /// Empty for a deadline that never comes.
    [[nodiscard]] std::optional<timespec> remaining() const noexcept;

private:
    std::optional<Clock::time_point> at_;
};

/// Wakes threads of one process. With nobody waiting, notify() is one load. The condition must be
/// written and read with sequentially consistent atomics, or a wake-up can be lost.
class Signal {
public:
    void notify() noexcept {
        if (waiters_ != 0) {
            wake();
        }
    }

    /// Returns whether `condition` came true in time.
    template <class Condition> bool wait(const Deadline &deadline, Condition condition) noexcept {
        ++waiters_;
        bool met = false;
        for (uint32_t seen = epoch_; !(met = condition()) && !deadline.passed(); seen = epoch_) {
            sleep(seen, deadline);
        }
        --waiters_;
        return met;
    }

private:
    void wake() noexcept;
    void sleep(uint32_t seen, const Deadline &deadline) noexcept;

    std::atomic<uint32_t> epoch_ = 0;
    std::atomic<uint32_t> waiters_ = 0;
};

} // namespace gpubuf::impl
