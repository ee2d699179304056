// SPDX-License-Identifier: MIT
// One block of device memory that grows in stream order.
#pragma once

#include "cuda/events.hpp"

#include <mutex>

namespace gpubuf::impl {

/// The owner must not use or destroy this in a forked child.
class Scratch {
public:
    explicit Scratch(int gpu);
    Scratch(const Scratch &) = delete;
    Scratch &operator=(const Scratch &) = delete;
    ~Scratch();

    [[nodiscard]] const cuda::Context &context() const noexcept { return allocated_.context(); }

    void *get(size_t size, cuda::Stream stream);

private:
    void grow(size_t size, cuda::Stream stream, cuda::Id stream_id);

    const int gpu_;
    const cuda::Events allocated_; // one event: where in its stream the block came to exist
    const bool stream_ordered_;    // whether the GPU has cuMemAllocAsync

    std::mutex mutex_; // guards the rest
    cuda::DevicePointer block_ = 0;
    size_t capacity_ = 0;
    cuda::Id last_stream_ = 0;
    bool shared_ = false; // more than one stream has had the block

    // Outgrown blocks that another stream may still be using. That stream may since have been
    // destroyed, so it cannot be asked. Growth is geometric, which bounds their sum.
    std::vector<cuda::DevicePointer> retired_;
};

} // namespace gpubuf::impl
