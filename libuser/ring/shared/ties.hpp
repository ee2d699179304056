// SPDX-License-Identifier: MIT
// The streams that use one slot of a ring, for its writer or for a reader.
#pragma once

#include "buffer.hpp"
#include "cuda/fences.hpp"

#include <array>
#include <span>

namespace gpubuf::impl {

struct Tie {
    cuda::Stream stream = nullptr;
    std::optional<cuda::Context> context{}; // empty if its fence has been recorded already
    cuda::Id id = 0;                        // of the stream, whose handle a later one may get

    bool operator==(const Tie &) const = default;
};

/// For a stream that is to use `buffer`. Throws GPUBUF_ERROR_INVALID if the stream is
/// being captured. See cuda::context_of() for the GPUs.
Tie make_tie(const Buffer &buffer, cuda::Stream stream, int default_gpu, int gpu);

class Ties {
public:
    static constexpr size_t capacity = GPUBUF_MAX_FRAME_STREAMS;

    [[nodiscard]] size_t size() const noexcept { return size_; }
    Tie &operator[](size_t index) noexcept { return ties_[index]; }
    [[nodiscard]] std::span<const Tie> all() const noexcept { return {ties_.data(), size_}; }
    void clear() noexcept { size_ = 0; }

    void require_room() const;

    /// Adds a tie, unless it has a context and is there already. Throws if there is no room.
    void add(const Tie &tie);

    /// Throws GPUBUF_ERROR_INVALID if a stream is being captured.
    void require_no_capture() const;

private:
    size_t size_ = 0;
    std::array<Tie, capacity> ties_{};
};

} // namespace gpubuf::impl
