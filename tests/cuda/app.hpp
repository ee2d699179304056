// SPDX-License-Identifier: MIT
// The application's side of CUDA, for the tests. app/driver.cpp plays it with the driver API, on
// the stand-in or a real GPU; app/runtime.cu plays it with the runtime API, on a real GPU.
// A call that fails throws.
#pragma once

#include <gpubuf/gpubuf.h>

#include <cstdint>

namespace app {

/// The one kernel: waits for `*gate` (if any) to be non-zero and `delay_ns` to pass, then traps or
/// sets to[i] = from[i] + addend. On a real GPU it also traps if the gate stays shut for a minute.
struct Work {
    void *to = nullptr;
    const void *from = nullptr;
    uint64_t size = 0;
    uint64_t delay_ns = 0;
    const uint32_t *gate = nullptr;
    uint32_t addend = 0;
    uint32_t trap = 0;
};

/// Makes the GPU's primary context current on this thread.
void use_gpu(int gpu);

gpubuf_stream make_stream();
void destroy_stream(gpubuf_stream stream);
void launch(gpubuf_stream stream, const Work &work);

/// Whether there is a follow(), which needs nvcc.
bool can_follow();

/// One kernel copies a frame to `to`, `band` bytes at a time as they arrive. It also reads past
/// each band, so that any cache holds bytes that are not final. Then it sets `*outcome` to 1, or to
/// 2 if a wait fails.
void follow(gpubuf_stream stream, const gpubuf_progress &progress, uint32_t size, uint32_t band,
            unsigned blocks, void *to, uint32_t *outcome);

/// Adds each 16-bit value of a plane to its place in `sums`, by Progress::for_each(). `*outcome` is
/// as above.
void visit(gpubuf_stream stream, const gpubuf_progress &progress, const gpubuf_plane &plane,
           unsigned blocks, uint32_t *sums, uint32_t *outcome);

/// Waits, and returns CUDA's code.
int finish(gpubuf_stream stream);

void record_event();
void reset_gpu(int gpu);
void begin_capture(gpubuf_stream stream);

/// Returns whether the capture was still good.
bool end_capture(gpubuf_stream stream);

} // namespace app
