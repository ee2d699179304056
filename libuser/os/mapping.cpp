// SPDX-License-Identifier: MIT
#include "os/mapping.hpp"

#include "base/error.hpp"
#include "os/procfs.hpp"

#include <sys/mman.h>

namespace gpubuf::impl {

size_t page_size() noexcept {
    return static_cast<size_t>(getpagesize());
}

// Where the kernel does not say, take a page table to be one page, which on POWER it is not.
size_t huge_page_size() {
    static const auto size =
        static_cast<size_t>(read_number("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size")
                                .value_or(page_size() / sizeof(uint64_t) * page_size()));
    return size;
}

size_t round_up(size_t size, size_t unit) {
    size_t padded = 0;
    if (__builtin_add_overflow(size, unit - 1, &padded)) {
        fail(GPUBUF_ERROR_INVALID, "a size of ", size, " bytes overflows");
    }
    return padded / unit * unit;
}

size_t multiply(size_t size, size_t count) {
    size_t product = 0;
    if (__builtin_mul_overflow(size, count, &product)) {
        fail(GPUBUF_ERROR_INVALID, "a size of ", count, " x ", size, " bytes overflows");
    }
    return product;
}

void require_range(size_t offset, size_t size, size_t total) {
    if (size == 0 || offset > total || size > total - offset) {
        fail(GPUBUF_ERROR_INVALID, "a range of ", size, " bytes at offset ", offset,
             " is empty, or outside a buffer of ", total);
    }
}

namespace {

[[noreturn]] void fail_to_map(int error, const std::string &what) {
    if (error == EAGAIN) {
        fail(GPUBUF_ERROR_LIMIT, what, ": mlockall() locks every new mapping of this process; ",
             "raise ulimit -l (RLIMIT_MEMLOCK)");
    }
    fail_system(error, what);
}

} // namespace

// The kernel does not align a file's mapping by itself, so reserve more and trim.
Mapping::Mapping(const Fd &fd, size_t size, int protection) : size_{round_up(size, page_size())} {
    const size_t alignment = size_ >= huge_page_size() ? huge_page_size() : page_size();
    const size_t span = round_up(size_, alignment) + alignment;
    void *reserved = mmap(nullptr, span, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (reserved == MAP_FAILED) {
        const int error = errno;
        fail_to_map(error, concat("cannot find ", size_text(size), " of address space"));
    }

    const auto address = reinterpret_cast<uintptr_t>(reserved);
    const size_t head = round_up(address, alignment) - address;
    data_ = static_cast<std::byte *>(reserved) + head;
    const bool mapped =
        mmap(data_, size_, protection, MAP_SHARED | MAP_FIXED, fd.get(), 0) == data_;
    const int error = errno;
    if (head != 0) {
        munmap(reserved, head);
    }
    munmap(data_ + size_, span - head - size_);

    // A failed MAP_FIXED may already have freed the middle, where another thread can now map. So
    // it is not unmapped again: at worst, some address space stays reserved.
    if (!mapped) {
        fail_to_map(error, concat("cannot map ", size_text(size)));
    }
    // A crashing reader would otherwise stall its writer while it wrote every frame to its core.
    madvise(data_, size_, MADV_DONTDUMP);
}

void Mapping::prefault() const noexcept {
    constexpr int madv_populate_read = 22; // Linux 5.14, which may be newer than the headers
    madvise(data_, size_, madv_populate_read);
}

Mapping::~Mapping() {
    if (data_ != nullptr) {
        munmap(data_, size_);
    }
}

} // namespace gpubuf::impl
