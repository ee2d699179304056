// SPDX-License-Identifier: MIT
// The library's own threads, and the cancellation of the application's.
#pragma once

#include <functional>
#include <optional>
#include <utility>

#include <pthread.h>

namespace gpubuf::impl {

/// A named thread that blocks every signal, so that the application's handlers never run on it.
/// Unlike std::thread it has a usable stack under any `ulimit -s`. The destructor joins.
class Thread {
public:
    Thread() = default;
    Thread(const char *name, std::function<void()> body);
    Thread(Thread &&other) noexcept : id_{std::exchange(other.id_, std::nullopt)} {}

    Thread &operator=(Thread other) noexcept {
        std::swap(id_, other.id_);
        return *this;
    }

    ~Thread() { join(); }

    explicit operator bool() const noexcept { return id_.has_value(); }
    void join() noexcept;
    void detach() noexcept;

private:
    std::optional<pthread_t> id_;
};

/// Puts off pthread_cancel() for a scope. Cancellation unwinds the stack, which aborts the process
/// in a destructor or a noexcept function, and would leave a ring half updated anywhere else.
class NoCancel {
public:
    NoCancel() noexcept { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &previous_); }
    NoCancel(const NoCancel &) = delete;
    NoCancel &operator=(const NoCancel &) = delete;
    ~NoCancel() { pthread_setcancelstate(previous_, &previous_); }

private:
    int previous_ = PTHREAD_CANCEL_ENABLE;
};

unsigned usable_cpus() noexcept;

} // namespace gpubuf::impl
