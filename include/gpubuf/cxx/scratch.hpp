// SPDX-License-Identifier: MIT
// Device memory for a kernel's temporaries. Include <gpubuf/gpubuf.hpp>.
#pragma once

#include <gpubuf/cxx/core.hpp>

namespace gpubuf {

class Scratch {
public:
    explicit Scratch(int gpu = 0)
        : handle_{detail::get<gpubuf_scratch *>(gpubuf_scratch_create, gpu)} {}

    /// At least `size` bytes for work queued on `stream` before the next call.
    template <class T = void> [[nodiscard]] T *get(size_t size, Stream stream) {
        return static_cast<T *>(detail::get<void *>(gpubuf_scratch_get, handle(), size, stream));
    }

    [[nodiscard]] gpubuf_scratch *handle() const noexcept { return handle_.get(); }

private:
    detail::Handle<gpubuf_scratch, gpubuf_scratch_destroy> handle_;
};

} // namespace gpubuf
