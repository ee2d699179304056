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
    /// Called on any thread, perhaps with a lock held. It must not throw or call back in. `result`
    /// is success, or the error that kept the stream's work from finishing.
    using Done = std::function<void(size_t token, Result result)>;

    /// How the completion thread waits. A `prompt` one spins for a while after each fence, and so
    /// sees it within microseconds.
    enum class Pace { relaxed, prompt };

    /// Tokens run from 0 to `tokens` - 1. With a `gpu`, its primary context is prepared.
    Fences(size_t tokens, int gpu, Pace pace, Done done);
    Fences(const Fences &) = delete;
    Fences &operator=(const Fences &) = delete;

    /// Waits for every pending fence.
    ~Fences();

    /// Makes the events and the thread now, so that the first fence in `context` costs no more than
    /// any other, and cannot fail for lack of them.
    void prepare(const Context &context);

    /// Calls done(token) once `stream` has finished the work queued so far, or never will. The
    /// token must not be pending. If this throws, done() is not called. After GPUBUF_ERROR_INVALID
    /// the stream may still be busy; after any other error its work is over.
    void add(size_t token, Stream stream, const Context &context);

    /// The same, for a caller that cannot fail. If no fence can be recorded, as during a capture,
    /// this waits for the stream's work and then calls done() itself.
    void add_or_wait(size_t token, Stream stream, const Context &context) noexcept;

    /// Looks now, ahead of the completion thread. Returns whether any fence is still pending.
    bool poll() noexcept;

private:
    struct Pending {
        size_t token;
        Id stream;
        const Events *events;
        std::optional<Result> result; // during reap(), once it is known
    };

    const Events &events_of(const Context &context);
    void examine_stream(size_t first) noexcept;
    bool reap() noexcept;
    void run_relaxed() noexcept;
    void run_prompt() noexcept;

    const size_t tokens_;
    const Pace pace_;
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
