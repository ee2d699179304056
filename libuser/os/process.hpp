// SPDX-License-Identifier: MIT
// Being a good guest in someone else's process: fork, and threads.
#pragma once

#include <atomic>
#include <functional>
#include <thread>
#include <utility>

namespace gpubuf::impl {

/// Remembers the process that made an object. In a forked child the object's threads are gone and
/// its mutexes may be locked for ever, so ask before touching either.
class Origin {
public:
    [[nodiscard]] bool forked() const noexcept {
        return generation_ != generation.load(std::memory_order_relaxed);
    }

    /// Throws in a forked child. `what` is the object, as in "this pool".
    void require(const char *what) const {
        if (forked()) {
            fail_forked(what);
        }
    }

private:
    [[noreturn]] static void fail_forked(const char *what);
    static unsigned watch() noexcept;

    static inline std::atomic<unsigned> generation;
    unsigned generation_ = watch();
};

/// A member that a forked child must not destroy, because it owns threads or CUDA objects.
template <class T> class ParentOnly {
public:
    template <class... Args>
    explicit ParentOnly(Args &&...args) : value_(std::forward<Args>(args)...) {}
    ParentOnly(const ParentOnly &) = delete;
    ParentOnly &operator=(const ParentOnly &) = delete;

    ~ParentOnly() {
        if (!origin_.forked()) {
            value_.~T();
        }
    }

    [[nodiscard]] const Origin &origin() const noexcept { return origin_; }
    T *operator->() noexcept { return &value_; }
    T &operator*() noexcept { return value_; }
    const T &operator*() const noexcept { return value_; }

private:
    Origin origin_;
    union {
        T value_;
    };
};

/// A named thread that blocks every signal, so that the application's handlers never run on it.
std::thread start_thread(const char *name, std::function<void()> body);

unsigned usable_cpus() noexcept;

} // namespace gpubuf::impl
