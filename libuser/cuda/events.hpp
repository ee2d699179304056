// SPDX-License-Identifier: MIT
// Events that belong to one context.
#pragma once

#include "cuda/context.hpp"

#include <vector>

namespace gpubuf::impl::cuda {

/// The owner must not destroy this in a forked child.
class Events {
public:
    Events(const Context &context, size_t count) : Events{context} {
        const Current current{context_};
        events_.reserve(count);
        while (events_.size() < count) {
            Event event = nullptr;
            check(api.cuEventCreate(&event, event_disable_timing), "cannot create a CUDA event");
            events_.push_back(event);
        }
    }

    Events(const Events &) = delete;
    Events &operator=(const Events &) = delete;

    ~Events() {
        if (!context_.destroyed()) {
            const Current current{context_};
            for (Event event : events_) {
                api.cuEventDestroy(event);
            }
        }
    }

    [[nodiscard]] const Context &context() const noexcept { return context_; }
    Event operator[](size_t index) const noexcept { return events_[index]; }

private:
    // Delegated to, so that the destructor runs if creating stops halfway.
    explicit Events(const Context &context) noexcept : context_{context} {}

    Context context_;
    std::vector<Event> events_;
};

} // namespace gpubuf::impl::cuda
