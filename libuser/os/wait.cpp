// SPDX-License-Identifier: MIT
#include "os/wait.hpp"

#include <algorithm>
#include <climits>

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace gpubuf::impl {

using namespace std::chrono_literals;

Deadline::Deadline(int64_t timeout_ns) noexcept {
    // Beyond this, which is 146 years, the sum could overflow.
    if (timeout_ns >= 0 && timeout_ns < INT64_MAX / 2) {
        at_ = Clock::now() + std::chrono::nanoseconds{timeout_ns};
    }
}

Deadline Deadline::within(std::chrono::nanoseconds limit) const noexcept {
    const Deadline other{limit.count()};
    return at_ && at_ < other.at_ ? *this : other;
}

std::optional<timespec> Deadline::remaining() const noexcept {
    if (!at_) {
        return std::nullopt;
    }
    const auto left = std::max(*at_ - Clock::now(), 0ns);
    return timespec{.tv_sec = static_cast<time_t>(left / 1s),
                    .tv_nsec = static_cast<long>((left % 1s).count())};
}

void Signal::wake() noexcept {
    ++epoch_;
    syscall(SYS_futex, &epoch_, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void Signal::sleep(uint32_t seen, const Deadline &deadline) noexcept {
    const auto left = deadline.remaining();
    syscall(SYS_futex, &epoch_, FUTEX_WAIT_PRIVATE, seen, left ? &*left : nullptr);
}

} // namespace gpubuf::impl
