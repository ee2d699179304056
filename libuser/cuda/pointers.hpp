// SPDX-License-Identifier: MIT
// What the driver knows of an address that a caller gave.
#pragma once

#include "base/error.hpp"
#include "cuda/driver.hpp"

#include <optional>

namespace gpubuf::impl::cuda {

/// Empty for host memory that is not registered.
template <class T> std::optional<T> pointer_attribute(const void *pointer, int attribute) {
    T value{};
    const auto address = reinterpret_cast<uintptr_t>(pointer);
    return api.cuPointerGetAttribute(&value, attribute, address) == success ? std::optional{value}
                                                                            : std::nullopt;
}

enum class Place { pageable, pinned, managed, device };

inline Place place_of(const void *pointer) {
    const auto type = is_started() ? pointer_attribute<int>(pointer, memory_type) : std::nullopt;
    return !type                                                          ? Place::pageable
           : pointer_attribute<int>(pointer, is_managed).value_or(0) != 0 ? Place::managed
           : type == memory_type_device                                   ? Place::device
                                                                          : Place::pinned;
}

/// The address for kernels of the current context. `name` is for the error.
template <class T> T *reachable(T *pointer, const char *name) {
    const auto address = pointer_attribute<DevicePointer>(pointer, device_pointer);
    if (!address) {
        fail(GPUBUF_ERROR_INVALID, "the stream's GPU cannot reach ", name,
             ": it is on another device, or in host memory that is not registered");
    }
    return static_cast<T *>(as_pointer(*address));
}

} // namespace gpubuf::impl::cuda
