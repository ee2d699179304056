// SPDX-License-Identifier: MIT
// One block of device memory that grows in stream order.
#pragma once

#include "cuda/events.hpp"
#include "cuda/users.hpp"

#include <mutex>

namespace gpubuf::impl {

/// The owner must not use or destroy this in a forked child.
class Scratch {
public:
    explicit Scratch(int gpu);
    Scratch(const Scratch &) = delete;
    Scratch &operator=(const Scratch &) = delete;
    ~Scratch();

    /// The context that work on `stream` runs in, which may be any on this GPU.
    [[nodiscard]] cuda::Context context_of(cuda::Stream stream) const;

    void *get(size_t size, cuda::Stream stream, const cuda::Context &context);

    /// For an owner that orders the streams itself, so that get() never blocks.
    void leave_order_to_caller() noexcept { ordered_by_caller_ = true; }

private:
    void grow(size_t size, cuda::Stream stream, const cuda::Context &context);
    void require_reachable(const cuda::Context &context) const;

    const int gpu_;
    const cuda::Context primary_;
    const bool stream_ordered_; // whether the GPU has cuMemAllocAsync
    cuda::Users users_;

    std::mutex mutex_; // guards the rest
    std::optional<cuda::Events>
        allocated_; // one event: where in its stream the block came to exist
    cuda::DevicePointer block_ = 0;
    size_t capacity_ = 0;
    std::optional<cuda::Id> last_stream_;
    std::optional<cuda::Context> last_context_;
    bool ordered_by_caller_ = false;
    bool shared_ = false; // more than one stream has had the block

    // Outgrown blocks that another stream may still be using. That stream may since have been
    // destroyed, so it cannot be asked. Growth is geometric, which bounds their sum.
    std::vector<cuda::DevicePointer> retired_;
};

} // namespace gpubuf::impl
