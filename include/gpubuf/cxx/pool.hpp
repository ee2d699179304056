// SPDX-License-Identifier: MIT
// Equal slots in one buffer. Include <gpubuf/gpubuf.hpp>.
#pragma once

#include <gpubuf/cxx/buffer.hpp>

#include <chrono>
#include <optional>
#include <span>
#include <utility>

namespace gpubuf {

/// A slot that the caller holds, until release_after() or destruction. Must not outlive its pool.
class Slot {
public:
    Slot(Slot &&other) noexcept : pool_{std::exchange(other.pool_, nullptr)}, slot_{other.slot_} {}

    Slot &operator=(Slot other) noexcept {
        std::swap(pool_, other.pool_);
        std::swap(slot_, other.slot_);
        return *this;
    }

    ~Slot() {
        if (pool_ != nullptr) {
            gpubuf_pool_release(pool_, slot_.index);
        }
    }

    template <class T = std::byte> [[nodiscard]] std::span<T> host() const noexcept {
        return {static_cast<T *>(slot_.host), slot_.size / sizeof(T)};
    }

    /// Null in a pool made without a GPU.
    template <class T = void> [[nodiscard]] T *device() const noexcept {
        return static_cast<T *>(slot_.device);
    }

    [[nodiscard]] size_t size() const noexcept { return slot_.size; }
    [[nodiscard]] size_t offset() const noexcept { return slot_.offset; }
    [[nodiscard]] size_t index() const noexcept { return slot_.index; }

    /// Returns at once. The slot is free again when `stream` has finished the work queued so far.
    void release_after(Stream stream) {
        const int status = gpubuf_pool_release_after(pool_, slot_.index, stream);
        if (status != GPUBUF_ERROR_INVALID) {
            pool_ = nullptr;
        }
        detail::check(status);
    }

private:
    friend class Pool;

    Slot(gpubuf_pool *pool, const gpubuf_slot &slot) noexcept : pool_{pool}, slot_{slot} {}

    gpubuf_pool *pool_;
    gpubuf_slot slot_;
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
    [[nodiscard]] std::optional<Slot> try_acquire(std::chrono::nanoseconds timeout = {}) {
        gpubuf_slot slot{};
        const int status = gpubuf_pool_acquire(handle(), detail::timeout_ns(timeout), &slot);
        if (status == GPUBUF_ERROR_TIMEOUT) {
            return std::nullopt;
        }
        detail::check(status);
        return Slot{handle(), slot};
    }

    [[nodiscard]] BufferView buffer() const noexcept {
        return BufferView{gpubuf_pool_buffer(handle())};
    }

    [[nodiscard]] gpubuf_pool *handle() const noexcept { return handle_.get(); }

private:
    detail::Handle<gpubuf_pool, gpubuf_pool_destroy> handle_;
};

} // namespace gpubuf
