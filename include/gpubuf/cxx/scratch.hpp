// SPDX-License-Identifier: MIT
// Device memory for a kernel's temporaries. Include <gpubuf/gpubuf.hpp>.
#pragma once

#include <gpubuf/cxx/core.hpp>

#include <type_traits>

namespace gpubuf {

class Scratch {
public:
    explicit Scratch(int gpu = 0)
        : handle_{detail::get<gpubuf_scratch *>(gpubuf_scratch_create, gpu)} {}

    /// Device memory for `count` elements of T (bytes if T is void), for work that is queued on
    /// `stream` before the next call.
    template <class T = void> [[nodiscard]] T *get(size_t count, Stream stream) {
        constexpr size_t each = sizeof(std::conditional_t<std::is_void_v<T>, char, T>);
        const size_t size = count <= SIZE_MAX / each ? count * each : SIZE_MAX;
        return static_cast<T *>(detail::get<void *>(gpubuf_scratch_get, handle(), size, stream));
    }

    [[nodiscard]] gpubuf_scratch *handle() const noexcept { return handle_.get(); }

private:
    detail::Handle<gpubuf_scratch, gpubuf_scratch_destroy> handle_;
};

} // namespace gpubuf
