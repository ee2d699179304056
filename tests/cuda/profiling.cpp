// SPDX-License-Identifier: MIT
// The library's NVTX ranges, as profiler.c sees them.
#include <dlfcn.h>

#include "checks.hpp"
#include "frames.hpp"

using namespace gpubuf;
using namespace test;
using namespace std::chrono_literals;

TEST(a_profiler_sees_allocation_registration_and_waits) {
    const auto path = std::filesystem::canonical("/proc/self/exe").replace_filename("profiler.so");
    void *profiler = dlopen(path.c_str(), RTLD_NOW);
    assert_non_null(profiler);
    if (dlsym(profiler, "InitializeInjectionNvtx2") == nullptr) {
        skip_because("built without NVTX's header");
    }
    setenv("NVTX_INJECTION64_PATH", path.c_str(), 1);
    {
        Pool pool{KiB, 1, {.gpu = 0}};
        const Slot slot = pool.acquire();
        assert_false(pool.try_acquire(1ms).has_value());
        Ring ring = make_ring(2);
        const std::array held{ring.acquire(), ring.acquire()};
        assert_false(ring.try_acquire(1ms).has_value());
        assert_false(ring.reader().try_next(1ms).has_value());
    }
    assert_string_equal(static_cast<const char *>(dlsym(profiler, "profiler_log")),
                        "allocate()register()wait for a pool slot()allocate()"
                        "wait for a ring slot()wait for a frame()unregister()");
}
