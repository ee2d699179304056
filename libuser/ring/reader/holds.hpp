// SPDX-License-Identifier: MIT
// The frames that one reader holds, and the streams that keep each from going back.
#pragma once

#include "ring/reader/arrivals.hpp"
#include "ring/shared/ties.hpp"

namespace gpubuf::impl {

class Scratch;

class Holds {
public:
    /// `caught_up` is called, on any thread, when is_gpu_behind() stops being true.
    Holds(const Link &link, const gpubuf_reader_options &options, std::function<void()> caught_up);
    Holds(const Holds &) = delete;
    Holds &operator=(const Holds &) = delete;

    /// Cancels the waits for bytes, releases what is still held, and waits for the fences.
    ~Holds();

    /// Returns false if the slot has not gone back yet, which no sound writer causes.
    /// One thread at a time. It takes no lock: nothing else touches a hold with no references.
    bool begin(size_t slot, uint64_t sequence) noexcept {
        Hold &hold = holds_[slot];
        if (hold.references.load(std::memory_order_acquire) != 0) {
            return false;
        }
        hold.references.store(1, std::memory_order_relaxed);
        hold.sequence = hold.final_sequence = sequence;
        hold.ties.clear();
        hold.held.store(true, std::memory_order_release);
        return true;
    }

    /// The same for a frame that is not wanted, whose slot goes back at once.
    bool pass_over(size_t slot) noexcept {
        if (holds_[slot].references.load(std::memory_order_acquire) != 0) {
            return false;
        }
        give_back(slot);
        return true;
    }

    Arrivals &arrivals() noexcept { return arrivals_; }

    /// Throws unless the frame is held.
    void require(const gpubuf_frame &frame);

    /// The frame is known by this sequence number too.
    void renumber(const gpubuf_frame &frame, uint64_t sequence);

    struct Tied {
        Tie tie;
        const std::byte *data;
    };

    Tied tie(const gpubuf_frame &frame, cuda::Stream stream, int gpu);
    void *upload(const gpubuf_frame &frame, Scratch &scratch, cuda::Stream stream);
    void download(const gpubuf_frame &frame, std::span<std::byte> host);

    /// A stream that is being captured cannot be fenced. With `may_block`, this then waits for the
    /// work of its context; without, it throws GPUBUF_ERROR_INVALID and the frame stays held.
    void release(const gpubuf_frame &frame, bool may_block);
    [[nodiscard]] uint32_t count() const noexcept;

    /// In a live ring: more than a few released frames still wait for their streams. The writer
    /// cannot take those back, so the reader must take no more for now.
    [[nodiscard]] bool is_gpu_behind() const noexcept { return fenced_ > most_fenced_; }
    void poll_fences() noexcept { fences_.poll(); }

private:
    struct Hold {
        std::atomic<bool> held = false;
        bool fenced = false; // counted in fenced_
        uint64_t sequence = 0;
        uint64_t final_sequence = 0; // an early frame's first one is a prediction
        Ties ties;
        std::atomic<uint32_t> references = 0; // the caller's, and one for each pending fence
    };

    Hold &hold_of(const gpubuf_frame &frame);
    void fence(size_t slot, size_t tie, cuda::Stream stream, const cuda::Context &context);
    void release(size_t slot, std::unique_lock<std::mutex> lock, bool may_block);
    void unreference(size_t slot) noexcept;
    void give_back(size_t slot) noexcept;

    const RingMemory &memory_;
    const ReaderSet bit_;
    const int default_gpu_;
    const bool early_;
    const size_t most_fenced_;
    const std::function<void()> caught_up_;
    std::atomic<size_t> fenced_ = 0;
    Arrivals arrivals_;

    mutable std::mutex mutex_; // guards the rest; a hold only while held, and not its references
    std::vector<Hold> holds_;
    std::optional<cuda::Context> mapped_in_; // the last tie's, to spare the next a driver call
    const std::byte *mapped_at_ = nullptr;
    cuda::Fences fences_; // last, so that it drains while the rest is still there
};

} // namespace gpubuf::impl
