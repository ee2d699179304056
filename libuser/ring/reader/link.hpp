// SPDX-License-Identifier: MIT
// A reader's connection to its writer. It notices the writer's death, and leaves the ring when it
// is destroyed.
#pragma once

#include "os/thread.hpp"
#include "ring/shared/subscription.hpp"

namespace gpubuf::impl {

class Link {
public:
    explicit Link(Subscription subscription);
    Link(const Link &) = delete;
    Link &operator=(const Link &) = delete;
    ~Link();

    const Subscription *operator->() const noexcept { return &subscription_; }
    const Subscription &operator*() const noexcept { return subscription_; }

    /// When this comes true, the ring's frame_published and frame_cut are woken.
    [[nodiscard]] bool hung_up() const noexcept { return hung_up_; }

    /// Discards the wake-up bytes, and notices a hang-up that the watcher has not got to yet.
    void drain() noexcept;

    void release_in_child() noexcept { subscription_ = {}; }

private:
    void hang_up() noexcept;

    Subscription subscription_;
    std::atomic<bool> hung_up_ = false;
    std::atomic<bool> leaving_ = false;

    // Frames are waited for on a futex, which one call wakes for all readers. A futex cannot see
    // a process die, so this thread sleeps on the socket instead.
    Thread watcher_;
};

} // namespace gpubuf::impl
