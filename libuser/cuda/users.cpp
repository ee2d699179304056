// SPDX-License-Identifier: MIT
#include "cuda/users.hpp"

#include "os/mapping.hpp"

#include <algorithm>
#include <cstdlib>
#include <memory>

namespace gpubuf::impl::cuda {

// cuCtxSynchronize() fails during a capture, in any capture mode, and invalidates the graph.
// Unregistering waits for the same work and does neither, so this registers a page for the purpose.
Result wait_for_all_work(const Context &context) noexcept {
    if (context.destroyed()) {
        return context_is_destroyed;
    }
    const Current current{context};
    const OutsideCapture outside;
    const std::unique_ptr<void, void (*)(void *)> page{std::aligned_alloc(page_size(), page_size()),
                                                       std::free};
    if (page && api.cuMemHostRegister(page.get(), page_size(),
                                      register_portable | register_device_map) == success) {
        return api.cuMemHostUnregister(page.get());
    }
    return api.cuCtxSynchronize(); // a failed capture is better than memory freed under a kernel
}

void Users::add(const Context &context) {
    const std::lock_guard lock{mutex_};
    if (std::ranges::find(contexts_, context) != contexts_.end()) {
        return;
    }
    // No entry moves, because wait() goes through them by index.
    const auto unused = std::ranges::find_if(contexts_, &Context::destroyed);
    if (unused != contexts_.end()) {
        *unused = context;
    } else {
        contexts_.push_back(context);
    }
}

std::optional<Context> Users::at(size_t index) noexcept {
    const std::lock_guard lock{mutex_};
    return index < contexts_.size() ? std::optional{contexts_[index]} : std::nullopt;
}

void Users::wait(std::optional<Context> except) noexcept {
    const auto current = Context::current();
    if (current && current != except) {
        wait_for_all_work(*current);
    }
    for (size_t index = 0; const auto context = at(index); ++index) {
        if (context != current && context != except) {
            wait_for_all_work(*context);
        }
    }
}

} // namespace gpubuf::impl::cuda
