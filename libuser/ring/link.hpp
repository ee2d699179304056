// SPDX-License-Identifier: MIT
// A reader's tie to its writer: it gives up the seat when destroyed, and notices the writer's
// death.
#pragma once

#include "os/thread.hpp"
#include "ring/feed.hpp"

namespace gpubuf::impl {

class Link {
public:
    explicit Link(Feed feed);
    Link(const Link &) = delete;
    Link &operator=(const Link &) = delete;
    ~Link();

    const Feed *operator->() const noexcept { return &feed_; }
    const Feed &operator*() const noexcept { return feed_; }

    /// When this comes true, the ring's frame_published is woken.
    [[nodiscard]] bool hung_up() const noexcept { return hung_up_; }

    /// Reads away the nudges, and notices a hang-up that the watcher has not got to yet.
    void drain() noexcept;

    void release_in_child() noexcept { feed_ = {}; }

private:
    void hang_up() noexcept;

    Feed feed_;
    std::atomic<bool> hung_up_ = false;
    std::atomic<bool> leaving_ = false;

    // Frames are waited for on a futex, which one call wakes for all readers. A futex cannot see
    // a process die, so this thread sleeps on the socket instead.
    Thread watcher_;
};

} // namespace gpubuf::impl
