// SPDX-License-Identifier: MIT
// Learning when streams have got past a point, without making anyone wait.
//
// Events are polled. A host function would stall its stream, and is never called after a fault.
#pragma once

#include "cuda/events.hpp"
#include "os/thread.hpp"

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>

namespace gpubuf::impl::cuda {

/// The owner must not use or destroy this in a forked child.
class Fences {
public:
    /// Called with a lock held, on any thread. It must not throw or call back in.
    using Done = std::function<void(size_t token)>;

    /// Tokens run from 0 to `tokens` - 1. With a `gpu`, the first fence there costs no more than
    /// any other.
    Fences(size_t tokens, int gpu, Done done);
    Fences(const Fences &) = delete;
    Fences &operator=(const Fences &) = delete;

    /// Waits for every pending fence.
    ~Fences();

    /// Calls done(token) once `stream` has finished the work queued so far, or never will. The
    /// token must not be pending. If this throws, done() is not called. After GPUBUF_ERROR_INVALID
    /// the stream may still be busy; after any other error its work is over.
    void add(size_t token, Stream stream, const Context &context);

    /// Looks now, ahead of the completion thread. Returns whether any fence is still pending.
    bool poll() noexcept;

private:
    struct Pending {
        size_t token;
        Id stream;
        const Events *events;
        enum { unseen, running, passed } state;
    };

    const Events &prepare(const Context &context);
    void examine_stream(size_t first) noexcept;
    bool reap() noexcept;
    void run() noexcept;

    const size_t tokens_;
    const Done done_;

    std::mutex mutex_; // guards the rest
    std::condition_variable wake_;
    std::list<Events> events_;     // one set for each context seen, indexed by token
    std::vector<Pending> pending_; // oldest first
    bool added_ = false;           // since the thread last looked
    bool asleep_ = false;
    bool stopping_ = false;
    Thread thread_;
};

} // namespace gpubuf::impl::cuda
