// SPDX-License-Identifier: MIT
#include "ring/reader/holds.hpp"

#include "base/error.hpp"
#include "ring/reader/stages.hpp"
#include "scratch.hpp"

#include <algorithm>

namespace gpubuf::impl {
namespace {

// The writer of a ring in device memory is a GPU stage, which is often waiting for the slot.
cuda::Fences::Pace pace_for(const Buffer &buffer) noexcept {
    return buffer.on_device() ? cuda::Fences::Pace::prompt : cuda::Fences::Pace::relaxed;
}

size_t most_fenced_in(const RingMemory &ring) noexcept {
    return ring.pace == Pace::live ? std::clamp<size_t>(ring.control.slot_count() / 4, 1, 4)
                                   : SIZE_MAX;
}

} // namespace

Holds::Holds(const Link &link, const gpubuf_reader_options &options,
             std::function<void()> caught_up)
    : memory_{*link->memory}, bit_{reader_bit(link->admission.reader_id)},
      default_gpu_{memory_.buffer->gpu_or(std::max(options.gpu, 0))}, early_{audience_of(options) ==
                                                                             Audience::early},
      most_fenced_{most_fenced_in(memory_)}, caught_up_{std::move(caught_up)}, arrivals_{link,
                                                                                         options},
      holds_(memory_.control.slot_count()), fences_{holds_.size() * Ties::capacity, options.gpu,
                                                    pace_for(*memory_.buffer),
                                                    [this](size_t token, cuda::Result /*result*/) {
                                                        unreference(token / Ties::capacity);
                                                    }} {}

Holds::~Holds() {
    arrivals_.stop();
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
        (holds_[frame.slot_index].sequence != frame.sequence &&
         holds_[frame.slot_index].final_sequence != frame.sequence)) {
        fail(GPUBUF_ERROR_INVALID, "this reader does not hold frame ", frame.sequence);
    }
    return holds_[frame.slot_index];
}

void Holds::require(const gpubuf_frame &frame) {
    const auto lock = lock_spinning(mutex_);
    hold_of(frame);
}

void Holds::renumber(const gpubuf_frame &frame, uint64_t sequence) {
    const auto lock = lock_spinning(mutex_);
    hold_of(frame).final_sequence = sequence;
}

Holds::Tied Holds::tie(const gpubuf_frame &frame, cuda::Stream stream, int gpu) {
    const Tie tie = make_tie(*memory_.buffer, stream, default_gpu_, gpu);
    const cuda::Context &context = tie.context.value();
    std::unique_lock lock{mutex_};
    if (mapped_in_ != context) {
        lock.unlock(); // this may register, and other frames' releases must not wait for that
        const cuda::Current current{context};
        const std::byte *device = memory_.buffer->device(context);
        lock.lock();
        mapped_at_ = device;
        mapped_in_ = context;
    }
    hold_of(frame).ties.add(tie);
    arrivals_.tied(frame, tie);
    return {tie, mapped_at_ + frame.slot_index * memory_.stride};
}

void *Holds::upload(const gpubuf_frame &frame, Scratch &scratch, cuda::Stream stream) {
    const auto size = static_cast<size_t>(memory_.format.frame_size);
    const cuda::Context context = scratch.context_of(stream);
    void *device = scratch.get(size, stream, context);
    const cuda::Current current{context};
    // This also registers host memory, which would otherwise be staged.
    const std::byte *source = memory_.buffer->device(context);

    const std::lock_guard lock{mutex_};
    Ties &ties = hold_of(frame).ties;
    ties.require_room();
    const size_t offset = frame.slot_index * memory_.stride;
    const Tie tie{stream, context, cuda::live_stream_id(stream)};
    arrivals_.tied(frame, tie);
    const gpubuf_progress state =
        early_ ? arrivals_.progress(frame, tie, source + offset, std::nullopt) : gpubuf_progress{};
    const auto copy = [&](size_t from, size_t to) {
        const auto target = reinterpret_cast<uintptr_t>(device) + from;
        cuda::check(memory_.buffer->on_device()
                        ? cuda::api.cuMemcpyAsync(
                              target, reinterpret_cast<uintptr_t>(source + offset + from),
                              to - from, stream)
                        : cuda::api.cuMemcpyHtoDAsync(target, memory_.buffer->host(offset + from),
                                                      to - from, stream),
                    "cannot upload the frame");
    };
    const auto keep_slot = [&] {
        ties.add({stream});
        fence(frame.slot_index, ties.size() - 1, stream, context);
    };
    const size_t used = std::min<uint64_t>(frame.bytes_used, size);
    if (state.word == nullptr) {
        copy(0, used);
        keep_slot();
        return device;
    }
    try {
        constexpr size_t piece = 4096;
        for (size_t done = 0; done < used;) {
            const auto left = static_cast<size_t>(left_after_stage((used - done) / piece, piece));
            const size_t end = left == 0 ? used : (used / piece - left) * piece;
            arrivals_.queue_wait(frame, tie, state, end);
            copy(std::exchange(done, end), end);
        }
    } catch (const std::exception &) {
        keep_slot(); // for the stages that are queued
        throw;
    }
    keep_slot();
    return device;
}

void Holds::download(const gpubuf_frame &frame, std::span<std::byte> host) {
    require(frame);
    if (host.size() > memory_.format.frame_size) {
        fail(GPUBUF_ERROR_INVALID, "cannot download ", host.size(), " bytes of a frame of ",
             memory_.format.frame_size);
    }
    const auto offset = static_cast<size_t>(frame.slot_index * memory_.stride);
    if (memory_.buffer->on_device()) {
        memory_.buffer->memory().on_device->read(offset, host);
    } else {
        std::copy_n(memory_.buffer->host(offset), host.size(), host.data());
    }
}

void Holds::fence(size_t slot, size_t tie, cuda::Stream stream, const cuda::Context &context) {
    ++holds_[slot].references;
    try {
        fences_.add(slot * Ties::capacity + tie, stream, context);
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
    if (hold.ties.size() != 0) {
        no_cancel.emplace();
    }

    std::exception_ptr failure;
    for (size_t i = 0; i < hold.ties.size(); ++i) {
        auto &[stream, context, id] = hold.ties[i];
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
    if (hold.ties.size() != 0) {
        hold.fenced = true;
        ++fenced_;
    }
    hold.held.store(false, std::memory_order_relaxed);
    arrivals_.release(slot);
    lock.unlock(); // nothing else touches the hold now, and other frames must not wait

    for (size_t i = 0; i < hold.ties.size(); ++i) {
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
        const bool fenced = std::exchange(holds_[slot].fenced, false);
        arrivals_.close(slot);
        give_back(slot);
        if (fenced && --fenced_ == most_fenced_) {
            caught_up_();
        }
    }
}

void Holds::give_back(size_t slot) noexcept {
    memory_.control[slot].released |= bit_;
    memory_.control->slot_released.notify();
}

uint32_t Holds::count() const noexcept {
    const auto is_held = [](const Hold &hold) { return hold.held.load(); };
    return static_cast<uint32_t>(std::ranges::count_if(holds_, is_held));
}

} // namespace gpubuf::impl
