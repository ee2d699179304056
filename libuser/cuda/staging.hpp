// SPDX-License-Identifier: MIT
// Device memory that a stream borrows for the work of one call.
#pragma once

#include "cuda/context.hpp"

namespace gpubuf::impl::cuda {

/// A process keeps its blocks until their context is destroyed, because freeing one would wait for
/// the GPU. It has one for each stream that was busy with one at the same time.
class Staging {
public:
    /// Call this with the stream's context current.
    Staging(const Context &context, Stream stream, size_t size);
    Staging(const Staging &) = delete;
    Staging &operator=(const Staging &) = delete;

    /// The memory stays with the work that has been queued on the stream.
    ~Staging();

    /// Queues a copy of host memory, and returns where it will be.
    const uint8_t *upload(const void *host, size_t size) const;

    /// Copies the bytes between two offsets on a second stream, after the work that is queued now
    /// and beside what follows. The work after join() waits for them.
    void upload_aside(const void *host, size_t from, size_t to);
    void join();

private:
    struct Block;
    struct Blocks;

    Stream stream_;
    Block *block_ = nullptr;
    uint8_t *memory_ = nullptr;
    bool forked_ = false;
};

} // namespace gpubuf::impl::cuda
