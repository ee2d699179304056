// SPDX-License-Identifier: MIT
// Equal slots in one buffer. Include <gpubuf/gpubuf.hpp>.
#pragma once

#include <gpubuf/cxx/buffer.hpp>

#include <chrono>
#include <optional>
#include <span>
#include <utility>

namespace gpubuf {

/// A slot's addresses, size and index. Does not own the slot.
class SlotView {
public:
    explicit SlotView(const gpubuf_slot &slot) noexcept : slot_{slot} {}

    /// Throws for device memory.
    template <class T = std::byte> [[nodiscard]] std::span<T> host() const {
        return {static_cast<T *>(detail::host_address(slot_.host, size() != 0)),
                size() / sizeof(T)};
    }

    /// For the GPU that the memory options named, or else GPU 0. The first call may register the
    /// memory. This ties the slot to no stream: prefer on(stream).
    template <class T = void> [[nodiscard]] T *device() const {
        return static_cast<T *>(slot_.device != nullptr
                                    ? slot_.device
                                    : BufferView{slot_.buffer}.device<std::byte>() + offset());
    }

    [[nodiscard]] size_t size() const noexcept { return slot_.size; }
    [[nodiscard]] size_t offset() const noexcept { return slot_.offset; }
    [[nodiscard]] size_t index() const noexcept { return slot_.index; }

private:
    gpubuf_slot slot_;
};

namespace detail {

// A slot that goes back to its owner when destroyed, unless `owner_` has been cleared.
template <class Owner, auto Release> class HeldSlot : public SlotView {
public:
    HeldSlot(Owner *owner, const gpubuf_slot &slot) noexcept : SlotView{slot}, owner_{owner} {}

    HeldSlot(HeldSlot &&other) noexcept
        : SlotView{other}, owner_{std::exchange(other.owner_, nullptr)} {}

    HeldSlot &operator=(HeldSlot other) noexcept {
        std::swap(owner_, other.owner_);
        std::swap<SlotView>(*this, other);
        return *this;
    }

    ~HeldSlot() {
        if (owner_ != nullptr) {
            Release(owner_, index());
        }
    }

protected:
    [[nodiscard]] Owner *owner() const {
        if (owner_ == nullptr) {
            throw Error{GPUBUF_ERROR_INVALID,
                        "this slot is no longer held: it was published, released or moved from"};
        }
        return owner_;
    }

    Owner *owner_;
};

// Empty after a timeout.
template <class Held, class Owner, class Acquire>
std::optional<Held> try_acquire(Acquire acquire, Owner *owner, Duration timeout) {
    gpubuf_slot slot{};
    if (!in_time(acquire(owner, timeout_ns(timeout), &slot))) {
        return std::nullopt;
    }
    return Held{owner, slot};
}

} // namespace detail

/// A slot that the caller holds, until release_after() or destruction. Must not outlive its pool.
class Slot : public detail::HeldSlot<gpubuf_pool, gpubuf_pool_release> {
public:
    using HeldSlot::HeldSlot;

    /// The slot at its device pointer. It is not reused until `stream` has finished the work queued
    /// before the slot's release. If `stream` is a default stream, `gpu` selects its GPU.
    template <class T = std::byte>
    [[nodiscard]] std::span<T> on(Stream stream, int gpu = no_gpu) & {
        void *data = detail::get<void *>(gpubuf_pool_tie, owner(), index(), stream, gpu);
        return {static_cast<T *>(data), size() / sizeof(T)};
    }

    /// Does not block. The slot becomes free when `stream` has finished the work queued so far. If
    /// `stream` is a default stream, `gpu` selects its GPU: see gpubuf_stream.
    void release_after(Stream stream, int gpu = no_gpu) {
        const int status = gpubuf_pool_release_after(owner(), index(), stream, gpu);
        if (status != GPUBUF_ERROR_INVALID) {
            owner_ = nullptr;
        }
        detail::check(status);
    }
};

class Pool {
public:
    Pool(size_t slot_size, size_t slot_count, const MemoryOptions &options = {}) {
        const auto memory = detail::to_c(options);
        handle_.reset(
            detail::get<gpubuf_pool *>(gpubuf_pool_create, slot_size, slot_count, &memory));
    }

    /// Waits for a free slot.
    [[nodiscard]] Slot acquire() {
        return {handle(), detail::get<gpubuf_slot>(gpubuf_pool_acquire, handle(), GPUBUF_FOREVER)};
    }

    /// Empty if no slot came free in time.
    [[nodiscard]] std::optional<Slot> try_acquire(Duration timeout = {}) {
        return detail::try_acquire<Slot>(gpubuf_pool_acquire, handle(), timeout);
    }

    [[nodiscard]] BufferView buffer() const noexcept {
        return BufferView{gpubuf_pool_buffer(handle())};
    }

    [[nodiscard]] gpubuf_pool *handle() const noexcept { return handle_.get(); }

private:
    detail::Handle<gpubuf_pool, gpubuf_pool_destroy> handle_;
};

} // namespace gpubuf
