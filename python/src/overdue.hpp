// SPDX-License-Identifier: MIT
// Releases that had to wait, because a tied stream was being captured into a graph.
#pragma once

#include "gil.hpp"

namespace gpubuf::python {

/// Item::release() returns false while the capture lasts, and Item::release_blocking() waits for
/// the GPU instead.
template <class Item> class Overdue {
public:
    Overdue() = default;
    Overdue(const Overdue &) = delete;
    Overdue &operator=(const Overdue &) = delete;

    ~Overdue() {
        retry();
        for (const Item &item : items_) {
            item.release_blocking();
        }
    }

    void release(Item item) {
        if (!item.release()) {
            items_.push_back(std::move(item));
        }
    }

    /// wait_for() a status other than a timeout. It may take one of these releases to end the wait,
    /// so they are tried before each attempt. `check` is called between attempts, and may throw.
    template <class Attempt, class Check>
    int wait(std::optional<double> timeout, Attempt attempt, Check check) {
        retry();
        return wait_for(timeout, attempt, [&](int status) {
            if (status == GPUBUF_ERROR_TIMEOUT) {
                check();
                retry();
            }
            return status != GPUBUF_ERROR_TIMEOUT;
        });
    }

    // A release lets other threads run, so the list is not walked in place.
    void retry() {
        if (!items_.empty()) {
            for (Item &item : std::exchange(items_, {})) {
                release(std::move(item));
            }
        }
    }

private:
    std::vector<Item> items_;
};

} // namespace gpubuf::python
