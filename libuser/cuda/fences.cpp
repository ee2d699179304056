// SPDX-License-Identifier: MIT
#include "cuda/fences.hpp"

#include "os/error.hpp"

#include <algorithm>

namespace gpubuf::impl::cuda {
namespace {

using namespace std::chrono_literals;

// Naps grow by an eighth, so a fence is seen late by about an eighth of its wait at most.
constexpr std::chrono::microseconds shortest_nap = 50us;
constexpr std::chrono::microseconds longest_nap = 1ms;

} // namespace

Fences::Fences(size_t tokens, int gpu, Done done) : tokens_{tokens}, done_{std::move(done)} {
    pending_.reserve(tokens);
    if (gpu != GPUBUF_NO_GPU) {
        const std::lock_guard lock{mutex_};
        prepare(Context::primary(gpu));
    }
}

Fences::~Fences() {
    {
        const std::lock_guard lock{mutex_};
        stopping_ = true;
    }
    wake_.notify_one();
    thread_.join();
}

void Fences::add(size_t token, Stream stream, const Context &context) {
    const Current current{context};
    const Id id = live_stream_id(stream);

    // Recording under the lock keeps each stream's fences in the list in the stream's own order.
    std::unique_lock lock{mutex_};
    try {
        const Events &events = prepare(context);
        check(api.cuEventRecord(events[token], stream), "cannot record a fence on the stream");
        pending_.push_back({token, id, &events, Pending::unseen});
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

const Events &Fences::prepare(const Context &context) {
    const auto found = std::ranges::find(events_, context, &Events::context);
    const Events &events = found != events_.end() ? *found : events_.emplace_back(context, tokens_);
    if (!thread_) {
        thread_ = Thread{"gpubuf-fences", [this] { run(); }};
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
    const auto passed = [&events](const Pending &fence) {
        return api.cuEventQuery(events[fence.token]) != not_ready;
    };

    const Pending &newest = *std::find_if(pending_.rbegin(), pending_.rend(), same_stream);
    const bool all = events.context().destroyed() || passed(newest);
    bool blocked = false;
    for (size_t i = first; i < pending_.size(); ++i) {
        if (Pending &fence = pending_[i]; same_stream(fence)) {
            blocked = !all && (blocked || &fence == &newest || !passed(fence));
            fence.state = blocked ? Pending::running : Pending::passed;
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
        if (pending_[i].state == Pending::unseen) {
            examine_stream(i);
        }
    }

    size_t kept = 0;
    for (const Pending &fence : pending_) {
        if (fence.state == Pending::passed) {
            done_(fence.token);
        } else {
            pending_[kept] = fence;
            pending_[kept++].state = Pending::unseen;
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

void Fences::run() noexcept {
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

} // namespace gpubuf::impl::cuda
