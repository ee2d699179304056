// SPDX-License-Identifier: MIT
#include "memory/fill.hpp"

#include "os/error.hpp"
#include "os/process.hpp"

#include <algorithm>
#include <span>
#include <system_error>
#include <vector>

#include <sys/mman.h>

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

// Unlike a store, this reports a lack of memory by an errno and not by SIGBUS.
int populate(Range range) noexcept {
    if (madvise(range.data(), range.size(), madv_populate_write) == 0) {
        return 0;
    }
    if (errno != EINVAL) {
        return errno == EFAULT ? ENOMEM : errno;
    }
    for (size_t offset = 0; offset < range.size(); offset += page_size()) {
        *static_cast<volatile std::byte *>(&range[offset]) = std::byte{0};
    }
    return 0;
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
        if (const int error = populate(range.subspan(offset, page_size()))) {
            return error;
        }
    }
    return try_collapse(range);
}

// Returns the first errno, after which no more work is started.
int in_parallel(const Mapping &mapping, const std::function<int(Range)> &work) {
    const size_t turn = huge_pages_a_turn * huge_page_size();
    std::atomic<size_t> next = 0;
    std::atomic<int> failure = 0;
    const auto take_turns = [&] {
        for (size_t at = 0; failure == 0 && (at = next.fetch_add(turn)) < mapping.size();) {
            if (const int error =
                    work({mapping.data() + at, std::min(turn, mapping.size() - at)})) {
                failure = error;
            }
        }
    };

    const size_t wanted = std::min({size_t{usable_cpus()}, max_threads, mapping.size() / turn});
    std::vector<std::thread> helpers;
    helpers.reserve(wanted);
    while (helpers.size() + 1 < wanted) {
        try {
            helpers.push_back(start_thread("gpubuf-fill", take_turns));
        } catch (const std::exception &) {
            break; // fewer threads are only slower
        }
    }
    take_turns();
    for (std::thread &helper : helpers) {
        helper.join();
    }
    return failure;
}

} // namespace

void fill(const Mapping &mapping) {
    if (const int error = in_parallel(mapping, populate)) {
        fail_system(error, "the kernel gave no pages");
    }
}

void fill_collapsed(const Fd &fd, const Mapping &mapping) {
    const int error = in_parallel(mapping, [&](Range range) {
        return collapse(fd, static_cast<size_t>(range.data() - mapping.data()), range);
    });
    if (error == EINVAL) {
        fail(GPUBUF_ERROR_UNSUPPORTED,
             "MADV_COLLAPSE was refused; it needs Linux 6.1 with transparent huge pages allowed");
    }
    if (error != 0) {
        fail(GPUBUF_ERROR_NO_MEMORY, "the kernel found too few huge pages (",
             std::generic_category().message(error), "); reserve some with vm.nr_hugepages");
    }
}

} // namespace gpubuf::impl
