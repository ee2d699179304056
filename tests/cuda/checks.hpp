// SPDX-License-Identifier: MIT
// What the CUDA tests share. The driver is the judge of what is registered.
#pragma once

#include "app.hpp"
#include "driver_api.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <span>
#include <thread>

#include "harness.hpp"

namespace test {

namespace cuda = gpubuf::impl::cuda;

/// The driver's number for the registration or allocation at `address`, never reused; or 0.
inline cuda::Id allocation_id(const void *address) {
    cuda::Id id = 0;
    cuda::cuPointerGetAttribute(&id, cuda::buffer_id, reinterpret_cast<uintptr_t>(address));
    return id;
}

inline cuda::RawContext current_context() {
    cuda::RawContext context = nullptr;
    assert_int_equal(cuda::cuCtxGetCurrent(&context), cuda::success);
    return context;
}

inline gpubuf_stream stream_on(int gpu) {
    app::use_gpu(gpu);
    return app::make_stream();
}

inline bool all_are(std::span<const uint8_t> bytes, unsigned value) {
    return std::all_of(bytes.begin(), bytes.end(), [value](uint8_t b) { return b == value % 256; });
}

/// Asserts that a kernel can read and write `host` through `device`.
inline void assert_usable(std::span<uint8_t> host, void *device, gpubuf_stream stream) {
    std::fill(host.begin(), host.end(), 40);
    app::launch(stream, {.to = device, .from = device, .size = host.size(), .addend = 2});
    assert_int_equal(app::finish(stream), 0);
    assert_true(all_are(host, 42));
}

inline void assert_usable(const gpubuf::BufferView &buffer, int gpu = 0) {
    void *device = buffer.device(gpu);
    assert_usable(buffer.host<uint8_t>(), device, stream_on(gpu));
}

/// Keeps kernels running until the test opens it.
class Gate {
public:
    [[nodiscard]] const uint32_t *device(int gpu = 0) const { return word_.device<uint32_t>(gpu); }
    void open() const { __atomic_store_n(word_.host<uint32_t>().data(), 1, __ATOMIC_SEQ_CST); }

private:
    gpubuf::Buffer word_{sizeof(uint32_t), {.gpu = 0}};
};

inline void require_stand_in() {
    if (!std::string_view{gpubuf::gpu_info().name}.starts_with("Stand-in")) {
        skip_because("only the stand-in plays this kind of GPU");
    }
}

inline void require_two_gpus() {
    if (gpubuf::gpu_count() < 2) {
        skip_because("this case needs two GPUs, as the stand-in has");
    }
}

} // namespace test
