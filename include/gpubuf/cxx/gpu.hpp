// SPDX-License-Identifier: MIT
// GPU properties, and a test of a GPU's access to a buffer. Include <gpubuf/gpubuf.hpp>.
#pragma once

#include <gpubuf/cxx/buffer.hpp>

namespace gpubuf {

using GpuInfo = gpubuf_gpu_info;

inline GpuInfo gpu_info(int gpu = 0) {
    return detail::get<GpuInfo>(gpubuf_gpu_get_info, gpu);
}

/// Overwrites the buffer: see gpubuf_buffer_self_test.
inline void self_test(const BufferView &buffer, int gpu = 0) {
    detail::check(gpubuf_buffer_self_test(buffer.handle(), gpu));
}

} // namespace gpubuf
