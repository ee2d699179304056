// SPDX-License-Identifier: MIT
// The cap on what one process may allocate without the module.
#pragma once

#include <cstddef>
#include <utility>

namespace gpubuf::impl {

/// Bytes counted against this process's cap, which stands in for the module's.
class Charge {
public:
    Charge() = default;
    explicit Charge(size_t bytes);
    Charge(Charge &&other) noexcept : bytes_{std::exchange(other.bytes_, 0)} {}

    Charge &operator=(Charge other) noexcept {
        std::swap(bytes_, other.bytes_);
        return *this;
    }

    ~Charge();

private:
    size_t bytes_ = 0;
};

} // namespace gpubuf::impl
