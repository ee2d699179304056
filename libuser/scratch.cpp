// SPDX-License-Identifier: MIT
#include "scratch.hpp"

#include "base/error.hpp"

#include <algorithm>

namespace gpubuf::impl {

using cuda::api;

Scratch::Scratch(int gpu)
    : gpu_{gpu}, primary_{cuda::Context::primary(gpu)},
      stream_ordered_{cuda::attribute_of(gpu, cuda::has_memory_pools) != 0} {
    users_.add(primary_);
}

// A reset frees what cuMemAlloc gave, but not what came from a memory pool.
Scratch::~Scratch() {
    if (block_ == 0) {
        return;
    }
    const cuda::Teardown teardown;
    users_.wait(); // cuMemFree does not wait for the users of a pool's memory
    const bool reset = primary_.destroyed();
    if (reset && !stream_ordered_) {
        return;
    }
    try {
        const cuda::Current current{reset ? cuda::Context::primary(gpu_) : primary_};
        const cuda::OutsideCapture outside;
        api.cuMemFree(block_);
        std::ranges::for_each(retired_, api.cuMemFree);
    } catch (const std::exception &) {
        return; // CUDA is shutting down, and takes the memory with it
    }
}

cuda::Context Scratch::context_of(cuda::Stream stream) const {
    primary_.require("cannot use the scratch memory");
    const cuda::Context context = cuda::context_of(stream, gpu_);
    if (context == primary_ || context.gpu() == gpu_) {
        return context;
    }
    if (!cuda::is_default(stream)) {
        fail(GPUBUF_ERROR_INVALID, "the stream is not on GPU ", gpu_,
             ", where this scratch memory is");
    }
    return primary_;
}

void *Scratch::get(size_t size, cuda::Stream stream, const cuda::Context &context) {
    if (size == 0) {
        fail(GPUBUF_ERROR_INVALID, "cannot get 0 bytes of scratch");
    }
    const cuda::Current current{context};
    const cuda::Id stream_id = cuda::live_stream_id(stream);

    const std::lock_guard lock{mutex_};
    const bool new_stream = stream_id != last_stream_;
    if (new_stream) {
        users_.add(context);
        // The last stream may have been destroyed, so no event can be recorded on it. Recording one
        // for its whole context would invalidate other threads' captures.
        if (last_context_ && !ordered_by_caller_) {
            cuda::wait_for_all_work(*last_context_);
        }
        last_context_ = context;
        if (allocated_ && !allocated_->context().destroyed()) {
            cuda::check(api.cuStreamWaitEvent(stream, (*allocated_)[0], 0),
                        "cannot order the stream");
        }
        shared_ = block_ != 0;
        last_stream_.reset(); // until it is known to reach the block
    }
    if (size > capacity_) {
        grow(size, stream, context);
    }
    if (new_stream) {
        require_reachable(context);
        last_stream_ = stream_id;
    }
    return cuda::as_pointer(block_);
}

// A pool's memory belongs to the device. Other memory belongs to the primary context, which shares
// it with green contexts, and may or may not with others. Call with `context` current.
void Scratch::require_reachable(const cuda::Context &context) const {
    cuda::DevicePointer address = 0;
    if (!stream_ordered_ && context != primary_ &&
        api.cuPointerGetAttribute(&address, cuda::device_pointer, block_) != cuda::success) {
        fail(GPUBUF_ERROR_INVALID,
             "the stream's context cannot use the scratch memory, because GPU ", gpu_,
             " has no memory pools; use its primary context, or a green one");
    }
}

// The new block comes first, so that a failure leaves the old one as it was.
void Scratch::grow(size_t size, cuda::Stream stream, const cuda::Context &context) {
    const cuda::OutsideCapture outside;
    retired_.reserve(retired_.size() + 1);

    cuda::DevicePointer block = 0;
    size_t capacity = std::max(size, capacity_ + capacity_ / 2);
    const auto allocate = [&] {
        if (stream_ordered_) {
            return api.cuMemAllocAsync(&block, capacity, stream);
        }
        const cuda::Current current{primary_}; // the others can be destroyed, with their memory
        return api.cuMemAlloc(&block, capacity);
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
    shared_ = false;
    if (!allocated_ || allocated_->context() != context) {
        allocated_.emplace(context, 1);
    }
    cuda::check(api.cuEventRecord((*allocated_)[0], stream), "cannot order the scratch memory");
}

} // namespace gpubuf::impl
