// SPDX-License-Identifier: MIT
#include "pool.hpp"

#include "base/error.hpp"
#include "os/trace.hpp"

namespace gpubuf::impl {
namespace {

// About one frame's kernel. A sleeper would hear of a fence later than that, and starve the GPU.
constexpr std::chrono::microseconds spin_limit{200};

// A caller who names the GPU may mean its primary context's default stream, although another
// context is current. A slot has one fence, so this waits for that stream, which is usually idle.
void finish_primary_stream(cuda::Stream stream, int gpu, const cuda::Context &fenced) {
    if (gpu == GPUBUF_NO_GPU || !cuda::is_default(stream)) {
        return;
    }
    if (const cuda::Context primary = cuda::Context::primary(gpu); primary != fenced) {
        const cuda::Current current{primary};
        const cuda::OutsideCapture outside;
        (void)cuda::live_stream_id(stream);
        cuda::api.cuStreamSynchronize(stream);
    }
}

} // namespace

Pool::Pool(size_t slot_size, size_t slot_count, const gpubuf_memory_options &options)
    : slots_{slot_size, slot_count, options}, default_gpu_{std::max(options.gpu, 0)},
      states_(slot_count),
      streams_(slot_count), fences_{slot_count * tokens_per_slot, options.gpu,
                                    cuda::Fences::Pace::relaxed,
                                    [this](size_t token, cuda::Result /*result*/) {
                                        end_fence(token / tokens_per_slot);
                                    }} {}

// The slot that was freed last is the likeliest to be free, and in a cache. After a search, the
// next one starts where it ended, so that taking every slot is not quadratic.
bool Pool::find(size_t &index) noexcept {
    index = last_used_.load(std::memory_order_relaxed);
    for (size_t tried = 0; tried < states_.size(); ++tried) {
        if (change(index, State::free, State::held)) {
            last_used_.store(index, std::memory_order_relaxed);
            return true;
        }
        index = index + 1 < states_.size() ? index + 1 : 0;
    }
    return false;
}

bool Pool::find_or_wait(int64_t timeout_ns, size_t &index) noexcept {
    if (find(index)) {
        return true;
    }
    bool fenced = fences_->poll();
    if (const bool found = find(index); found || timeout_ns == 0) {
        return found;
    }

    const TraceRange range{"wait for a pool slot"};
    const Deadline deadline{timeout_ns};
    for (const Deadline spin = deadline.within(spin_limit); fenced && !spin.passed();) {
        fenced = fences_->poll();
        if (find(index)) {
            return true;
        }
    }
    return freed_.wait(deadline, [&] { return find(index); });
}

cuda::Context Pool::context_of(cuda::Stream stream, int gpu) {
    buffer().require_no_reset(); // a reset has destroyed the stream too
    cuda::start();
    const cuda::Context context = cuda::context_of(stream, default_gpu_, gpu);
    if (last_context_.load(std::memory_order_relaxed) != context.id()) {
        buffer().add_user(context);
        last_context_.store(context.id(), std::memory_order_relaxed);
    }
    return context;
}

std::byte *Pool::tie(size_t index, cuda::Stream stream, int gpu) {
    fences_.origin().require("this pool");
    const Tie tie = make_tie(buffer(), stream, default_gpu_, gpu);
    std::byte *device = buffer().device(tie.context.value());
    fences_->prepare(tie.context.value());

    const std::lock_guard lock{tying_};
    if (!take_from_caller(index, State::held, State::tied) &&
        (index >= states_.size() ||
         (states_[index] != State::tied && states_[index] != State::unfenced))) {
        fail(GPUBUF_ERROR_INVALID, "cannot tie a stream to slot ", index, ": it is not acquired");
    }
    streams_[index].ties.add(tie);
    return device + index * slots_.stride();
}

bool Pool::is_captured(size_t index) const noexcept try {
    if (!fences_.origin().forked()) {
        streams_[index].ties.require_no_capture();
    }
    return false;
} catch (const std::exception &) {
    return true;
}

// Returns the state before.
Pool::State Pool::take_for_release(size_t index) {
    for (const State state : {State::held, State::tied, State::unfenced}) {
        if (take_from_caller(index, state, State::fenced)) {
            return state;
        }
    }
    fail_not_held(index);
}

// This takes the caller's own place in the count of fences.
void Pool::fence_ties(size_t index) noexcept {
    auto &[ties, fences] = streams_[index];
    if (ties.size() != 0) {
        fences += ties.size();
        for (size_t token = index * tokens_per_slot;
             const auto &[stream, context, id] : ties.all()) {
            fences_->add_or_wait(token++, stream, *context);
        }
        ties.clear();
    }
    end_fence(index);
}

void Pool::release_after(size_t index, cuda::Stream stream, int gpu) {
    const State before = take_for_release(index);
    streams_[index].fences.store(2, std::memory_order_relaxed); // the caller's, and the stream's
    std::optional<cuda::Context> context;
    try {
        context = context_of(stream, gpu);
        finish_primary_stream(stream, gpu, *context);
        fences_->add(index * tokens_per_slot + Ties::capacity, stream, *context);
    } catch (const std::exception &error) {
        if (!is_invalid(error)) {
            end_fence(index);
            fence_ties(index);
        } else if (context) {
            states_[index] = State::unfenced;
            unfenced_users_.add(*context);
        } else {
            states_[index] = before;
        }
        throw;
    }
    fence_ties(index);
}

// A slot is unfenced when the exception from release_after() destroys a C++ Slot.
void Pool::release_slowly(size_t index) {
    const NoCancel no_cancel;
    if (take_for_release(index) == State::unfenced) {
        unfenced_users_.wait();
    }
    streams_[index].fences.store(1, std::memory_order_relaxed);
    fence_ties(index);
}

void Pool::end_fence(size_t index) noexcept {
    if (--streams_[index].fences == 0) {
        states_[index] = State::free;
        announce(index);
    }
}

void Pool::fail_not_held(size_t index) const {
    fail(GPUBUF_ERROR_INVALID, "cannot release slot ", index, " of ", states_.size(),
         ": it is not acquired");
}

} // namespace gpubuf::impl
