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

// An aligned address where `size` bytes are free just now, or null.
void *find_room(size_t size, size_t alignment) {
    const size_t span = round_up(size, alignment) + 2 * alignment;
    void *room = mmap(nullptr, span, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED) {
        return nullptr;
    }
    munmap(room, span);
    const auto address = reinterpret_cast<uintptr_t>(room);
    return static_cast<std::byte *>(room) + (round_up(address, alignment) - address);
}

} // namespace

// The kernel does not align a file's mapping by itself, so it gets a hint. Mapping over a
// reservation instead would count twice against RLIMIT_MEMLOCK under mlockall(), and a failure
// would leave the reservation in an unknown state.
Mapping::Mapping(const Fd &fd, size_t size, int protection) : size_{round_up(size, page_size())} {
    const size_t alignment = huge_page_size();
    for (int tries = 8; data_ == nullptr;) {
        void *hint = size_ >= alignment ? find_room(size_, alignment) : nullptr;
        void *mapped = mmap(hint, size_, protection, MAP_SHARED, fd.get(), 0);
        if (mapped == MAP_FAILED) {
            const int error = errno;
            fail_to_map(error, error == ENOMEM
                                   ? concat("cannot find ", size_text(size), " of address space")
                                   : concat("cannot map ", size_text(size)));
        }
        if (hint != nullptr && reinterpret_cast<uintptr_t>(mapped) % alignment != 0 &&
            --tries != 0) {
            munmap(mapped, size_); // another thread took the room
        } else {
            data_ = static_cast<std::byte *>(mapped);
        }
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
