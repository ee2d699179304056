// SPDX-License-Identifier: MIT
#include "pool.hpp"

#include "os/error.hpp"
#include "os/trace.hpp"

namespace gpubuf::impl {
namespace {

// About one frame's kernel. A sleeper would hear of a fence later than that, and starve the GPU.
constexpr std::chrono::microseconds spin_limit{200};

} // namespace

Pool::Pool(size_t slot_size, size_t slot_count, const gpubuf_memory_options &options)
    : slots_{slot_size, slot_count, options},
      states_(slot_count), fences_{slot_count, options.gpu,
                                   [this](size_t index) { end_fence(index); }} {}

bool Pool::find(size_t &index) noexcept {
    for (index = 0; index < states_.size(); ++index) {
        if (change(index, State::free, State::held)) {
            return true;
        }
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

void Pool::release_after(size_t index, cuda::Stream stream, int gpu) {
    take_from_caller(index, State::fenced);
    try {
        buffer().require_no_reset(); // a reset has destroyed the stream too
    } catch (...) {
        end_fence(index);
        throw;
    }
    try {
        fences_->add(index, stream, gpu);
    } catch (const Failure &failure) {
        if (failure.code() == GPUBUF_ERROR_INVALID) {
            states_[index] = State::held;
        }
        throw;
    }
}

void Pool::end_fence(size_t index) noexcept {
    states_[index] = State::free;
    announce(index);
}

void Pool::fail_not_held(size_t index) const {
    fail(GPUBUF_ERROR_INVALID, "cannot release slot ", index, " of ", states_.size(),
         ": it is not acquired");
}

} // namespace gpubuf::impl
