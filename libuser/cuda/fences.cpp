// SPDX-License-Identifier: MIT
#include "cuda/fences.hpp"

#include "base/error.hpp"
#include "cuda/users.hpp"
#include "os/wait.hpp"

#include <algorithm>
#include <thread>

namespace gpubuf::impl::cuda {
namespace {

using namespace std::chrono_literals;

// Naps grow by an eighth, so a fence is seen late by about an eighth of its wait at most.
constexpr std::chrono::microseconds shortest_nap = 50us;
constexpr std::chrono::microseconds longest_nap = 1ms;

// How long a prompt thread spins after a fence was added or passed: while others are pending, and
// while none is. The first covers a few switches of the GPU between processes.
constexpr std::chrono::microseconds spin_while_pending = 1ms;
constexpr std::chrono::microseconds spin_while_idle = 200us;

// After that it naps for this fraction of the time that it has waited.
constexpr int prompt_nap_divisor = 64;

// Between two polls, so that add() and the application's CUDA calls can get their locks.
constexpr std::chrono::nanoseconds poll_interval = 1us;

void yield_for(std::chrono::nanoseconds time) noexcept {
    for (const auto end = Clock::now() + time; Clock::now() < end;) {
        std::this_thread::yield();
    }
}

} // namespace

Fences::Fences(size_t tokens, int gpu, Pace pace, Done done)
    : tokens_{tokens}, pace_{pace}, done_{std::move(done)} {
    if (gpu != GPUBUF_NO_GPU) {
        prepare(Context::primary(gpu));
    }
}

Fences::~Fences() {
    const Teardown teardown;
    {
        const std::lock_guard lock{mutex_};
        stopping_ = true;
    }
    wake_.notify_one();
    thread_.join();
}

void Fences::prepare(const Context &context) {
    const auto lock = lock_spinning(mutex_);
    events_of(context);
}

void Fences::add(size_t token, Stream stream, const Context &context) {
    const Current current{context};
    const Id id = live_stream_id(stream);

    // Recording under the lock keeps each stream's fences in the list in the stream's own order.
    auto lock = lock_spinning(mutex_);
    try {
        const Events &events = events_of(context);
        check(api.cuEventRecord(events[token], stream), "cannot record a fence on the stream");
        pending_.push_back({token, id, &events, std::nullopt});
    } catch (...) {
        // The stream may be healthy and still busy. If it has faulted, this returns at once.
        lock.unlock();
        const OutsideCapture outside;
        api.cuStreamSynchronize(stream);
        throw;
    }
    added_ = true;
    const bool was_asleep = std::exchange(asleep_, false);
    lock.unlock();
    if (was_asleep) {
        wake_.notify_one();
    }
}

void Fences::add_or_wait(size_t token, Stream stream, const Context &context) noexcept {
    if (context.destroyed()) {
        return done_(token, context_is_destroyed);
    }
    try {
        add(token, stream, context);
    } catch (const std::exception &error) {
        const Result result = wait_for_all_work(context);
        done_(token, result != success || is_invalid(error) ? result : unknown_error);
    }
}

const Events &Fences::events_of(const Context &context) {
    pending_.reserve(tokens_);
    const auto found = std::ranges::find(events_, context, &Events::context);
    const Events &events = found != events_.end() ? *found : events_.emplace_back(context, tokens_);
    if (!thread_) {
        thread_ = Thread{"gpubuf-fences",
                         [this] { pace_ == Pace::prompt ? run_prompt() : run_relaxed(); }};
    }
    return events;
}

// Settles every fence on the stream of pending_[first]. A stream passes its fences in order, so
// the newest can answer for them all, and the first one that is not ready for the rest.
void Fences::examine_stream(size_t first) noexcept {
    const Events &events = *pending_[first].events;
    const auto same_stream = [&events, id = pending_[first].stream](const Pending &fence) {
        return fence.stream == id && fence.events == &events;
    };
    // Any error is a fault or a shutdown, after which the GPU touches nothing more.
    const auto query = [&events](const Pending &fence) {
        return api.cuEventQuery(events[fence.token]);
    };

    const Pending &newest = *std::find_if(pending_.rbegin(), pending_.rend(), same_stream);
    const Result of_all = events.context().destroyed() ? context_is_destroyed : query(newest);
    bool settled = of_all != not_ready;
    for (size_t i = first; i < pending_.size(); ++i) {
        if (Pending &fence = pending_[i]; same_stream(fence)) {
            fence.result = settled || &fence == &newest ? of_all : query(fence);
            settled = settled || fence.result == not_ready;
        }
    }
}

// Returns whether any fence had passed.
bool Fences::reap() noexcept {
    if (pending_.empty()) {
        return false;
    }
    const NoCancel no_cancel;
    const OutsideCapture outside;
    for (size_t i = 0; i < pending_.size(); ++i) {
        if (!pending_[i].result) {
            examine_stream(i);
        }
    }

    size_t kept = 0;
    for (const Pending &fence : pending_) {
        if (const Result result = fence.result.value_or(not_ready); result != not_ready) {
            done_(fence.token, result);
        } else {
            pending_[kept] = fence;
            pending_[kept++].result.reset();
        }
    }
    const bool any = kept < pending_.size();
    pending_.resize(kept);
    return any;
}

bool Fences::poll() noexcept {
    const std::lock_guard lock{mutex_};
    reap();
    return !pending_.empty();
}

void Fences::run_relaxed() noexcept {
    std::unique_lock lock{mutex_};
    auto nap = shortest_nap;
    while (!stopping_ || !pending_.empty()) {
        // While fences keep coming, napping spares each add() the system call that would wake us.
        if (!std::exchange(added_, false) && pending_.empty()) {
            asleep_ = true;
            wake_.wait(lock, [this] { return !asleep_ || stopping_; });
            nap = shortest_nap;
        }
        if (reap()) {
            nap = shortest_nap;
        }
        wake_.wait_for(lock, nap);
        nap = std::min(nap + nap / 8, longest_nap);
    }
}

void Fences::run_prompt() noexcept {
    std::unique_lock lock{mutex_};
    Clock::time_point last_change{};
    while (!stopping_ || !pending_.empty()) {
        const bool passed = reap();
        if (std::exchange(added_, false) || passed) {
            last_change = Clock::now();
        }
        const Clock::duration waited = Clock::now() - last_change;
        if (waited < (pending_.empty() ? spin_while_idle : spin_while_pending)) {
            lock.unlock();
            yield_for(poll_interval);
            lock = lock_spinning(mutex_);
            continue;
        }
        asleep_ = true;
        if (pending_.empty()) {
            wake_.wait(lock, [this] { return !asleep_ || stopping_; });
        } else {
            wake_.wait_for(lock, std::clamp<Clock::duration>(waited / prompt_nap_divisor,
                                                             shortest_nap, longest_nap));
        }
        asleep_ = false;
    }
}

} // namespace gpubuf::impl::cuda
