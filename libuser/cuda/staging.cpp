// SPDX-License-Identifier: MIT
#include "cuda/staging.hpp"

#include "base/process.hpp"
#include "cuda/events.hpp"
#include "scratch.hpp"

#include <algorithm>
#include <list>

namespace gpubuf::impl::cuda {

constexpr const char *copy_failure = "cannot copy to the GPU";

struct Staging::Block {
    explicit Block(const Context &context) : events{context, 3}, memory{context.gpu()} {
        memory.leave_order_to_caller();
    }

    enum { done, forked, copied }; // done is after the last work that used the memory
    Events events;
    Stream aside = nullptr; // it goes with the context
    Scratch memory;
    Id stream = 0; // that used it last
    std::atomic<bool> borrowed = false;
};

struct Staging::Blocks {
    Block &borrow(const Context &context, Id stream) {
        const OutsideCapture outside;
        std::list<Block> dead; // destroyed without the lock, since that may wait
        const std::lock_guard lock{mutex};
        const auto find = [&](auto suits) {
            return std::ranges::find_if(all, [&](const Block &block) {
                return !block.borrowed && block.events.context() == context && suits(block);
            });
        };
        auto found = find([&](const Block &block) { return block.stream == stream; });
        if (found == all.end()) {
            found = find([](const Block &block) {
                return api.cuEventQuery(block.events[Block::done]) == success;
            });
        }
        if (found == all.end()) {
            for (auto block = all.begin(); block != all.end();) {
                if (const auto old = block++; !old->borrowed && old->events.context().destroyed()) {
                    dead.splice(dead.end(), all, old);
                }
            }
            found = all.emplace(all.end(), context);
        }
        found->stream = stream;
        found->borrowed = true;
        return *found;
    }

    std::mutex mutex;
    std::list<Block> all;
};

Staging::Staging(const Context &context, Stream stream, size_t size)
    : stream_{stream}, block_{&of_this_process<Blocks>().borrow(context, live_stream_id(stream))} {
    try {
        memory_ = static_cast<uint8_t *>(block_->memory.get(size, stream, context));
    } catch (const std::exception &) {
        block_->borrowed = false;
        throw;
    }
}

// If an event fails, nothing tells when the block is free, and so it never is.
Staging::~Staging() {
    const Events &events = block_->events;
    block_->borrowed =
        (forked_ && api.cuStreamWaitEvent(stream_, events[Block::copied], 0) != success) ||
        api.cuEventRecord(events[Block::done], stream_) != success;
}

const uint8_t *Staging::upload(const void *host, size_t size) const {
    check(api.cuMemcpyHtoDAsync(reinterpret_cast<uintptr_t>(memory_), host, size, stream_),
          copy_failure);
    return memory_;
}

void Staging::upload_aside(const void *host, size_t from, size_t to) {
    const Events &events = block_->events;
    Stream &aside = block_->aside;
    if (aside == nullptr) {
        const OutsideCapture outside;
        check(api.cuStreamCreate(&aside, stream_non_blocking), copy_failure);
    }
    check(api.cuEventRecord(events[Block::forked], stream_), copy_failure);
    check(api.cuStreamWaitEvent(aside, events[Block::forked], 0), copy_failure);
    check(api.cuMemcpyHtoDAsync(reinterpret_cast<uintptr_t>(memory_ + from),
                                static_cast<const uint8_t *>(host) + from, to - from, aside),
          copy_failure);
    check(api.cuEventRecord(events[Block::copied], aside), copy_failure);
    forked_ = true;
}

void Staging::join() {
    check(api.cuStreamWaitEvent(stream_, block_->events[Block::copied], 0), copy_failure);
    forked_ = false;
}

} // namespace gpubuf::impl::cuda
