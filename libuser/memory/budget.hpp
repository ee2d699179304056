// SPDX-License-Identifier: MIT
// What keeps the module-less backends from taking a machine down.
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

/// Throws unless both the machine and the caller's cgroups can spare `bytes`. Touching memory past
/// either would not fail: it would call the out-of-memory killer.
void require_available(size_t bytes);

} // namespace gpubuf::impl
