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
    return at_ && (!other.at_ || at_ < other.at_) ? *this : other;
}

Deadline Deadline::by(Clock::time_point time) const noexcept {
    Deadline sooner = *this;
    if (time < at_.value_or(Clock::time_point::max())) {
        sooner.at_ = time;
    }
    return sooner;
}

std::optional<timespec> Deadline::remaining() const noexcept {
    if (!at_) {
        return std::nullopt;
    }
    const auto left = std::max(*at_ - Clock::now(), 0ns);
    return timespec{.tv_sec = static_cast<time_t>(left / 1s),
                    .tv_nsec = static_cast<long>((left % 1s).count())};
}

int64_t Deadline::remaining_ns() const noexcept {
    return at_ ? std::max(*at_ - Clock::now(), 0ns).count() : -1;
}

// Adding 1 clears the sleepers' bit and counts the wake-up; a bit that was clear costs one spare
// call later. The kernel adds, so that a process that is killed or stopped here cannot have cleared
// the bit without waking.
void Signal::wake() noexcept {
    syscall(SYS_futex, &word_, FUTEX_WAKE_OP, INT_MAX, nullptr, &word_,
            FUTEX_OP(FUTEX_OP_ADD, 1, FUTEX_OP_CMP_EQ, 0));
}

void Signal::sleep(uint32_t seen, const Deadline &deadline) noexcept {
    const auto left = deadline.remaining();
    syscall(SYS_futex, &word_, FUTEX_WAIT, seen, left ? &*left : nullptr);
}

} // namespace gpubuf::impl
