// SPDX-License-Identifier: MIT
#include "scratch.hpp"

#include "os/error.hpp"

#include <algorithm>

namespace gpubuf::impl {

using cuda::api;

namespace {

bool has_memory_pools(int gpu) {
    int supported = 0;
    api.cuDeviceGetAttribute(&supported, cuda::has_memory_pools, cuda::device_of(gpu));
    return supported != 0;
}

} // namespace

Scratch::Scratch(int gpu)
    : gpu_{gpu}, allocated_{cuda::Context::primary(gpu), 1}, stream_ordered_{
                                                                 has_memory_pools(gpu)} {}

// A reset frees what cuMemAlloc gave, but not what came from a memory pool.
Scratch::~Scratch() {
    const cuda::OutsideCapture outside;
    const bool reset = allocated_.context().destroyed();
    if (block_ == 0 || (reset && !stream_ordered_)) {
        return;
    }
    try {
        const cuda::Current current{reset ? cuda::Context::primary(gpu_) : allocated_.context()};
        api.cuCtxSynchronize(); // cuMemFree does not wait for the users of a pool's memory
        api.cuMemFree(block_);
        std::ranges::for_each(retired_, api.cuMemFree);
    } catch (const std::exception &) {
        return; // CUDA is shutting down, and takes the memory with it
    }
}

void *Scratch::get(size_t size, cuda::Stream stream) {
    if (size == 0) {
        fail(GPUBUF_ERROR_INVALID, "cannot get 0 bytes of scratch");
    }
    const cuda::Context &context = allocated_.context();
    context.require("cannot use the scratch memory");
    const cuda::Current current{context};
    if (cuda::context_of(stream, gpu_) != context) {
        fail(GPUBUF_ERROR_INVALID, "the stream is not in the primary context of GPU ", gpu_,
             ", where this scratch memory is");
    }
    const cuda::Id stream_id = cuda::live_stream_id(stream);

    const std::lock_guard lock{mutex_};
    if (block_ != 0 && stream_id != last_stream_) {
        cuda::check(api.cuStreamWaitEvent(stream, allocated_[0], 0), "cannot order the stream");
        shared_ = true;
        last_stream_ = stream_id;
    }
    if (size > capacity_) {
        grow(size, stream, stream_id);
    }
    return cuda::as_pointer(block_);
}

// The new block comes first, so that a failure leaves the old one as it was.
void Scratch::grow(size_t size, cuda::Stream stream, cuda::Id stream_id) {
    const cuda::OutsideCapture outside;
    retired_.reserve(retired_.size() + 1);

    cuda::DevicePointer block = 0;
    size_t capacity = std::max(size, capacity_ + capacity_ / 2);
    const auto allocate = [&] {
        return stream_ordered_ ? api.cuMemAllocAsync(&block, capacity, stream)
                               : api.cuMemAlloc(&block, capacity);
    };
    cuda::Result result = allocate();
    if (result == cuda::out_of_memory && capacity > size) {
        capacity = size;
        result = allocate();
    }
    if (result != cuda::success) {
        cuda::fail_call(result,
                        concat("cannot get ", size_text(size), " of scratch on GPU ", gpu_));
    }

    if (block_ != 0 &&
        (shared_ || !stream_ordered_ || api.cuMemFreeAsync(block_, stream) != cuda::success)) {
        retired_.push_back(block_);
    }
    block_ = block;
    capacity_ = capacity;
    last_stream_ = stream_id;
    shared_ = false;
    cuda::check(api.cuEventRecord(allocated_[0], stream), "cannot order the scratch memory");
}

} // namespace gpubuf::impl
