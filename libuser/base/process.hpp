// SPDX-License-Identifier: MIT
// Fork detection, and objects that a forked child must treat differently.
#pragma once

#include <atomic>
#include <memory>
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

/// A member that a forked child must not destroy, because it owns threads or CUDA objects. The
/// child calls T::release_in_child() instead, if there is one, to let go of T's memory and fds.
template <class T> class ParentOnly {
public:
    template <class... Args>
    explicit ParentOnly(Args &&...args) : value_(std::forward<Args>(args)...) {}
    ParentOnly(const ParentOnly &) = delete;
    ParentOnly &operator=(const ParentOnly &) = delete;

    ~ParentOnly() {
        if (!origin_.forked()) {
            value_.~T();
        } else if constexpr (requires { value_.release_in_child(); }) {
            value_.release_in_child();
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

/// This process's one T, which is never destroyed. A forked child starts afresh, because the
/// parent's may be locked.
template <class T> T &of_this_process() {
    static std::atomic<ParentOnly<T> *> current;
    ParentOnly<T> *seen = current;
    if (seen == nullptr || seen->origin().forked()) {
        auto fresh = std::make_unique<ParentOnly<T>>();
        seen = current.compare_exchange_strong(seen, fresh.get()) ? fresh.release() : seen;
    }
    return **seen;
}

} // namespace gpubuf::impl
