// SPDX-License-Identifier: MIT
// Frames that have been published, but that readers may not see yet.
#pragma once

#include "ring/shared/control.hpp"

#include <vector>

namespace gpubuf::impl {

/// In the order of the publish calls. Each frame holds a slot, so the queue cannot overflow, and it
/// never allocates. Guarded by the writer's lock.
class CommitQueue {
public:
    explicit CommitQueue(size_t slot_count) : records_(slot_count) {}

    [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
    [[nodiscard]] size_t size() const noexcept { return size_; }
    [[nodiscard]] const Record &front() const noexcept { return records_[first_]; }

    void push(const Record &record) noexcept {
        records_[(first_ + size_++) % records_.size()] = record;
    }

    void pop() noexcept {
        first_ = (first_ + 1) % records_.size();
        --size_;
    }

private:
    std::vector<Record> records_;
    size_t first_ = 0;
    size_t size_ = 0;
};

} // namespace gpubuf::impl
