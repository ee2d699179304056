// SPDX-License-Identifier: MIT
// Slots that are handed out, and reused only after the GPU is done with them.
#pragma once

#include "cuda/fences.hpp"
#include "os/wait.hpp"
#include "slots.hpp"

namespace gpubuf::impl {

/// Acquiring and releasing are one atomic operation each, and inline for the C entry points.
class Pool {
public:
    Pool(size_t slot_size, size_t slot_count, const gpubuf_memory_options &options);

    [[nodiscard]] const Buffer &buffer() const noexcept { return slots_.buffer(); }

    /// Returns false after the timeout.
    bool acquire(int64_t timeout_ns, gpubuf_slot &slot) {
        fences_.origin().require("this pool");
        buffer().require_no_reset();
        size_t index = last_used_.load(std::memory_order_relaxed);
        if (!change(index, State::free, State::held) && !find_or_wait(timeout_ns, index)) {
            return false;
        }
        slot = slots_[index];
        return true;
    }

    void release(size_t index) {
        if (!take_from_caller(index, State::held, State::free)) {
            release_unfenced(index);
        }
        announce(index);
    }

    void release_after(size_t index, cuda::Stream stream, int gpu);

private:
    // `unfenced` is held too, but a stream that could not be fenced may be using the slot.
    enum class State : uint8_t { free, held, unfenced, fenced };

    bool change(size_t index, State from, State to) noexcept {
        return states_[index] == from && states_[index].compare_exchange_strong(from, to);
    }

    bool take_from_caller(size_t index, State from, State to) {
        fences_.origin().require("this pool");
        return index < states_.size() && change(index, from, to);
    }

    void announce(size_t index) noexcept {
        last_used_.store(index, std::memory_order_relaxed);
        freed_.notify();
    }

    [[noreturn]] void fail_not_held(size_t index) const;
    cuda::Context context_of(cuda::Stream stream, int gpu);
    void release_unfenced(size_t index);
    bool find(size_t &index) noexcept;
    bool find_or_wait(int64_t timeout_ns, size_t &index) noexcept;
    void end_fence(size_t index) noexcept;

    Slots slots_;
    const int default_gpu_;
    std::vector<std::atomic<State>> states_;
    std::atomic<size_t> last_used_ = 0; // where a search starts: see find()
    Signal freed_;
    cuda::Users unfenced_users_;
    std::atomic<cuda::Id> last_context_ = ~cuda::Id{0}; // already a user of the buffer
    ParentOnly<cuda::Fences> fences_; // last, so that it drains while the rest is still there
};

} // namespace gpubuf::impl
