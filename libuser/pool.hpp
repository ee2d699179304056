// SPDX-License-Identifier: MIT
// Slots that are handed out, and reused only after the GPU is done with them.
#pragma once

#include "cuda/fences.hpp"
#include "os/wait.hpp"
#include "ring/shared/ties.hpp"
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
            return release_slowly(index);
        }
        announce(index);
    }

    std::byte *tie(size_t index, cuda::Stream stream, int gpu);

    /// Whether a stream that a held slot is tied to is being captured into a graph.
    [[nodiscard]] bool is_captured(size_t index) const noexcept;

    void release_after(size_t index, cuda::Stream stream, int gpu);

private:
    // `tied` and `unfenced` are held too. A stream that could not be fenced may be using the
    // second.
    enum class State : uint8_t { free, held, tied, unfenced, fenced };

    struct Streams {
        Ties ties;
        std::atomic<size_t> fences = 0;
    };

    // One for each tie, and the last for release_after().
    static constexpr size_t tokens_per_slot = Ties::capacity + 1;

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
    State take_for_release(size_t index);
    void release_slowly(size_t index);
    void fence_ties(size_t index) noexcept;
    bool find(size_t &index) noexcept;
    bool find_or_wait(int64_t timeout_ns, size_t &index) noexcept;
    void end_fence(size_t index) noexcept;

    Slots slots_;
    const int default_gpu_;
    std::vector<std::atomic<State>> states_;
    std::mutex tying_;
    std::vector<Streams> streams_;
    std::atomic<size_t> last_used_ = 0; // where a search starts: see find()
    Signal freed_;
    cuda::Users unfenced_users_;
    std::atomic<cuda::Id> last_context_ = ~cuda::Id{0}; // already a user of the buffer
    ParentOnly<cuda::Fences> fences_; // last, so that it drains while the rest is still there
};

} // namespace gpubuf::impl
