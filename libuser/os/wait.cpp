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
    // One try, as a loop could be kept going by another process. If it fails the word has changed
    // anyway, but perhaps only by a sleeper's bit, so count this wake-up and leave the bit.
    if (uint32_t seen = word_; !word_.compare_exchange_strong(seen, (seen | has_sleepers) + 1)) {
        word_ += 2;
    }
    syscall(SYS_futex, &word_, FUTEX_WAKE, INT_MAX);
}

void Signal::sleep(uint32_t seen, const Deadline &deadline) noexcept {
    const auto left = deadline.remaining();
    syscall(SYS_futex, &word_, FUTEX_WAIT, seen, left ? &*left : nullptr);
}

} // namespace gpubuf::impl
