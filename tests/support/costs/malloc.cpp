// SPDX-License-Identifier: MIT
// Counts calls to the C library's allocator. Not for a sanitized build, which has its own.
#include "costs.hpp"

#include <atomic>
#include <cstddef>

namespace {

std::atomic<uint64_t> count;

} // namespace

extern "C" {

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

} // extern "C"

uint64_t test::heap_allocations() {
    return count;
}
