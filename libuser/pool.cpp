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
    : slots_{slot_size, slot_count, options}, free_{slot_count},
      held_(slot_count), fences_{slot_count, options.gpu,
                                 [this](size_t index) { make_free(index); }} {}

std::optional<gpubuf_slot> Pool::acquire(int64_t timeout_ns) {
    fences_.origin().require("this pool");
    buffer().require_no_reset();

    auto index = free_.take();
    if (!index) {
        index = wait_for_slot(timeout_ns);
        if (!index) {
            return std::nullopt;
        }
    }
    held_[*index].store(true, std::memory_order_relaxed);
    return slots_[*index];
}

std::optional<size_t> Pool::wait_for_slot(int64_t timeout_ns) noexcept {
    bool fenced = fences_->poll();
    auto index = free_.take();
    if (index || timeout_ns == 0) {
        return index;
    }

    const TraceRange range{"wait for a pool slot"};
    const Deadline deadline{timeout_ns};
    for (const Deadline spin = deadline.within(spin_limit); !index && fenced && !spin.passed();) {
        fenced = fences_->poll();
        index = free_.take();
    }
    if (!index) {
        freed_.wait(deadline, [&] { return (index = free_.take()).has_value(); });
    }
    return index;
}

void Pool::release(size_t index) {
    take_from_caller(index);
    make_free(index);
}

void Pool::release_after(size_t index, cuda::Stream stream) {
    take_from_caller(index);
    try {
        buffer().require_no_reset(); // a reset has destroyed the stream too
    } catch (...) {
        make_free(index);
        throw;
    }
    try {
        fences_->add(index, stream);
    } catch (const Failure &failure) {
        if (failure.code() == GPUBUF_ERROR_INVALID) {
            held_[index] = true;
        }
        throw;
    }
}

void Pool::take_from_caller(size_t index) {
    fences_.origin().require("this pool");
    if (index >= held_.size() || !held_[index].exchange(false, std::memory_order_relaxed)) {
        fail(GPUBUF_ERROR_INVALID, "cannot release slot ", index, " of ", held_.size(),
             ": it is not acquired");
    }
}

void Pool::make_free(size_t index) noexcept {
    free_.put(index);
    freed_.notify();
}

} // namespace gpubuf::impl
