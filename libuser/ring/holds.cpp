// SPDX-License-Identifier: MIT
#include "ring/holds.hpp"

#include "os/error.hpp"
#include "scratch.hpp"

#include <algorithm>

namespace gpubuf::impl {

Holds::Holds(const Subscription &subscription, int gpu)
    : memory_{*subscription.memory}, bit_{reader_bit(subscription.admission.reader_id)},
      default_gpu_{std::max(gpu, 0)},
      holds_(memory_.control.slot_count()), fences_{holds_.size() * max_streams, gpu,
                                                    [this](size_t token) {
                                                        unreference(token / max_streams);
                                                    }} {}

Holds::~Holds() {
    for (size_t slot = 0; slot < holds_.size(); ++slot) {
        try {
            if (holds_[slot].held) {
                release(slot, std::unique_lock{mutex_}, true);
            }
        } catch (const std::exception &) {
            continue; // the stream's work is over, and leaving the ring releases the slot
        }
    }
}

Holds::Hold &Holds::hold_of(const gpubuf_frame &frame) {
    if (frame.slot_index >= holds_.size() || !holds_[frame.slot_index].held ||
        holds_[frame.slot_index].sequence != frame.sequence) {
        fail(GPUBUF_ERROR_INVALID, "this reader does not hold frame ", frame.sequence);
    }
    return holds_[frame.slot_index];
}

cuda::Context Holds::context_of(cuda::Stream stream, int gpu) const {
    cuda::start();
    memory_.buffer->require_no_reset(); // a reset has destroyed the stream too
    return cuda::context_of(stream, default_gpu_, gpu);
}

void Holds::require_room(const Hold &hold) {
    if (hold.tie_count == max_streams) {
        fail(GPUBUF_ERROR_LIMIT, "a frame takes ", max_streams,
             " streams and uploads at most; make one stream wait for the others");
    }
}

const std::byte *Holds::tie(const gpubuf_frame &frame, cuda::Stream stream, int gpu) {
    const cuda::Context context = context_of(stream, gpu);
    const cuda::Current current{context};
    (void)cuda::live_stream_id(stream); // refuses a capture now, while the caller can hear of it

    std::unique_lock lock{mutex_};
    if (mapped_in_ != context) {
        lock.unlock(); // this may register, and other frames' releases must not wait for that
        const std::byte *device = memory_.buffer->device(context);
        lock.lock();
        mapped_at_ = device;
        mapped_in_ = context;
    }
    Hold &hold = hold_of(frame);
    const auto same = [&](const Tie &tie) {
        return tie.stream == stream && tie.context == context;
    };
    if (std::none_of(hold.ties.begin(), hold.ties.begin() + hold.tie_count, same)) {
        require_room(hold);
        hold.ties[hold.tie_count++] = {stream, context};
    }
    return mapped_at_ + frame.slot_index * memory_.stride;
}

void *Holds::upload(const gpubuf_frame &frame, Scratch &scratch, cuda::Stream stream) {
    const auto size = static_cast<size_t>(memory_.format.frame_size);
    const cuda::Context context = scratch.context_of(stream);
    void *device = scratch.get(size, stream, context);
    const cuda::Current current{context};
    (void)memory_.buffer->device(context); // unregistered memory would be staged

    const std::lock_guard lock{mutex_};
    Hold &hold = hold_of(frame);
    require_room(hold);
    cuda::check(
        cuda::api.cuMemcpyHtoDAsync(reinterpret_cast<uintptr_t>(device),
                                    memory_.buffer->host() + frame.slot_index * memory_.stride,
                                    std::min<uint64_t>(frame.bytes_used, size), stream),
        "cannot upload the frame");
    hold.ties[hold.tie_count++] = {stream, std::nullopt};
    fence(frame.slot_index, hold.tie_count - 1, stream, context);
    return device;
}

void Holds::fence(size_t slot, size_t tie, cuda::Stream stream, const cuda::Context &context) {
    ++holds_[slot].references;
    try {
        fences_.add(slot * max_streams + tie, stream, context);
    } catch (const std::exception &) {
        unreference(slot);
        throw;
    }
}

void Holds::release(const gpubuf_frame &frame, bool may_block) {
    std::unique_lock lock{mutex_};
    hold_of(frame);
    release(static_cast<size_t>(frame.slot_index), std::move(lock), may_block);
}

// One stream's failure must not leave the others unfenced.
void Holds::release(size_t slot, std::unique_lock<std::mutex> lock, bool may_block) {
    Hold &hold = holds_[slot];
    std::optional<NoCancel> no_cancel;
    if (hold.tie_count != 0) {
        no_cancel.emplace();
    }

    std::exception_ptr failure;
    for (size_t i = 0; i < hold.tie_count; ++i) {
        auto &[stream, context] = hold.ties[i];
        try {
            if (context) {
                context->require("cannot wait for the frame's stream");
                fence(slot, i, stream, *context);
            }
        } catch (const std::exception &error) {
            if (!is_invalid(error)) {
                failure = std::current_exception();
            } else if (may_block) {
                continue; // it keeps its context, for the wait below
            } else {
                throw;
            }
        }
        context.reset();
    }
    hold.held.store(false, std::memory_order_relaxed);
    lock.unlock(); // nothing else touches the hold now, and other frames must not wait

    for (size_t i = 0; i < hold.tie_count; ++i) {
        if (const auto &context = hold.ties[i].context) {
            cuda::wait_for_all_work(*context);
        }
    }
    unreference(slot);
    if (failure) {
        std::rethrow_exception(failure);
    }
}

void Holds::unreference(size_t slot) noexcept {
    if (--holds_[slot].references == 0) {
        memory_.control[slot].released |= bit_;
        memory_.control->slot_released.notify();
    }
}

uint32_t Holds::count() const noexcept {
    const auto is_held = [](const Hold &hold) { return hold.held.load(); };
    return static_cast<uint32_t>(std::ranges::count_if(holds_, is_held));
}

} // namespace gpubuf::impl
