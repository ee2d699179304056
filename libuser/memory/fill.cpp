// SPDX-License-Identifier: MIT
#include "memory/fill.hpp"

#include "base/error.hpp"
#include "os/thread.hpp"

#include <algorithm>
#include <atomic>
#include <span>
#include <system_error>
#include <thread>
#include <vector>

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>

namespace gpubuf::impl {
namespace {

// The C library's headers may be older than the kernel.
constexpr int madv_populate_write = 23; // Linux 5.14
constexpr int madv_collapse = 25;       // Linux 6.1

constexpr size_t max_threads = 32;
constexpr size_t huge_pages_a_turn = 2;
constexpr int collapse_tries_at_once = 4;
constexpr int collapse_tries = 12;

using Range = std::span<std::byte>;

// Unlike a store, this reports a lack of memory by an errno and not by SIGBUS. Before Linux 5.14 it
// has the kernel do the store, by adding 0 to a futex in each page of size `step`.
int populate(Range range, size_t step) noexcept {
    int error = madvise(range.data(), range.size(), madv_populate_write) == 0 ? 0 : errno;
    if (error == EINVAL) {
        error = 0;
        for (size_t offset = 0; error == 0 && offset < range.size(); offset += step) {
            std::byte *word = &range[offset];
            const long result = syscall(SYS_futex, word, FUTEX_WAKE_OP_PRIVATE, 0, nullptr, word,
                                        FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0));
            error = result < 0 ? errno : 0;
        }
    }
    return error == EFAULT ? ENOMEM : error;
}

// EAGAIN means that a page is in use for a moment, which on a busy machine can be milliseconds.
int try_collapse(Range range) noexcept {
    for (int tries = 1; madvise(range.data(), range.size(), madv_collapse) != 0; ++tries) {
        if (errno != EAGAIN || tries == collapse_tries) {
            return errno;
        }
        if (tries >= collapse_tries_at_once) {
            std::this_thread::sleep_for(std::chrono::milliseconds{tries});
        }
    }
    return 0;
}

// The kernel collapses only a range that already has a page in it. One that comes by write() is not
// mapped, so moving it flushes no other CPU's TLB.
int collapse(const Fd &fd, size_t start, Range range) noexcept {
    for (size_t offset = 0; offset < range.size(); offset += huge_page_size()) {
        if (pwrite(fd.get(), "", 1, static_cast<off_t>(start + offset)) < 0) {
            return errno;
        }
    }
    if (const int error = try_collapse(range); error != EINVAL) {
        return error;
    }

    // Linux 6.1 also wants page tables to be there.
    for (size_t offset = 0; offset < range.size(); offset += huge_page_size()) {
        if (const int error = populate(range.subspan(offset, page_size()), page_size())) {
            return error;
        }
    }
    return try_collapse(range);
}

void fill_collapsed(const Fd &fd, size_t start, Range range) {
    switch (const int error = collapse(fd, start, range)) {
    case 0:
        return;
    case EINVAL:
        fail(GPUBUF_ERROR_UNSUPPORTED,
             "MADV_COLLAPSE was refused; it needs Linux 6.1 with transparent huge pages allowed");
    case EPERM:
    case ENOSYS:
        fail_system(error, "cannot ask for huge pages");
    default:
        fail(GPUBUF_ERROR_NO_MEMORY, "the kernel found too few huge pages (",
             std::generic_category().message(error), "); reserve some with vm.nr_hugepages");
    }
}

// Calls work(offset, size) for each part of `size` bytes, in order of offset. Throws the first
// exception, after which no more work is started.
void in_parallel(size_t size, const std::function<void(size_t, size_t)> &work) {
    const size_t turn = huge_pages_a_turn * huge_page_size();
    std::atomic<size_t> next = 0;
    std::atomic<bool> failed = false;
    std::exception_ptr failure;
    const auto take_turns = [&] {
        try {
            for (size_t at = 0; !failed && (at = next.fetch_add(turn)) < size;) {
                work(at, std::min(turn, size - at));
            }
        } catch (const std::exception &) {
            if (!failed.exchange(true)) {
                failure = std::current_exception();
            }
        }
    };

    const size_t wanted = std::min({size_t{usable_cpus()}, max_threads, size / turn});
    std::vector<Thread> helpers;
    try {
        helpers.reserve(wanted);
        while (helpers.size() + 1 < wanted) {
            helpers.emplace_back("gpubuf-fill", take_turns);
        }
    } catch (const std::exception &) {
        // Fewer threads are only slower.
    }
    take_turns();
    helpers.clear();
    if (failure) {
        std::rethrow_exception(failure);
    }
}

} // namespace

void fill(gpubuf_backend backend, const Fd &fd, const Mapping &mapping,
          const CgroupLimits &limits) {
    const bool hugetlb = backend == GPUBUF_BACKEND_HUGETLB;
    std::atomic<size_t> not_begun = mapping.size();
    in_parallel(mapping.size(), [&](size_t offset, size_t size) {
        // Other processes in the cgroup have no part in this one's Claim, so look again.
        if (!hugetlb && offset != 0) {
            limits.require_again(not_begun);
        }
        not_begun -= size;
        const Range range{mapping.data() + offset, size};
        if (backend == GPUBUF_BACKEND_THP) {
            fill_collapsed(fd, offset, range);
        } else if (const int error = populate(range, hugetlb ? huge_page_size() : page_size())) {
            fail_system(error, "the kernel gave no pages");
        }
    });
}

} // namespace gpubuf::impl
