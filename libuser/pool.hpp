// SPDX-License-Identifier: MIT
// Slots that are handed out, and reused only after the GPU is done with them.
#pragma once

#include "cuda/fences.hpp"
#include "os/wait.hpp"
#include "slot_set.hpp"
#include "slots.hpp"

namespace gpubuf::impl {

class Pool {
public:
    Pool(size_t slot_size, size_t slot_count, const gpubuf_memory_options &options);

    [[nodiscard]] const Buffer &buffer() const noexcept { return slots_.buffer(); }

    /// Empty after the timeout.
    std::optional<gpubuf_slot> acquire(int64_t timeout_ns);
    void release(size_t index);
    void release_after(size_t index, cuda::Stream stream);

private:
    std::optional<size_t> wait_for_slot(int64_t timeout_ns) noexcept;
    void take_from_caller(size_t index);
    void make_free(size_t index) noexcept;

    Slots slots_;
    SlotSet free_;
    std::vector<std::atomic<bool>> held_; // by the caller: neither free nor fenced
    Signal freed_;
    ParentOnly<cuda::Fences> fences_; // last, so that it drains while the rest is still there
};

} // namespace gpubuf::impl
