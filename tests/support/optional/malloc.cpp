// SPDX-License-Identifier: MIT
// Counts calls to the allocator: the C library's, or AddressSanitizer's. Not for ThreadSanitizer.
#include "costs.hpp"

#include <atomic>
#include <cstddef>

namespace {

std::atomic<uint64_t> count;

} // namespace

extern "C" {

#ifdef UNDER_ADDRESS_SANITIZER

void __sanitizer_malloc_hook(const volatile void * /*memory*/, size_t /*size*/) {
    ++count;
}

#else

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t items, size_t size);
void *__libc_realloc(void *old, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

void *malloc(size_t size) noexcept {
    ++count;
    return __libc_malloc(size);
}

void *calloc(size_t items, size_t size) noexcept {
    ++count;
    return __libc_calloc(items, size);
}

void *realloc(void *old, size_t size) noexcept {
    ++count;
    return __libc_realloc(old, size);
}

void *aligned_alloc(size_t alignment, size_t size) noexcept {
    ++count;
    return __libc_memalign(alignment, size);
}

#endif

} // extern "C"

uint64_t test::heap_allocations() {
    return count;
}
