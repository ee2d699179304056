// SPDX-License-Identifier: MIT
// What a contiguous buffer costs to allocate and map, beside the cheapest way that Linux has to
// give a process as much zeroed memory: populating transparent huge pages.
#include <gpubuf/gpubuf.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <memory>
#include <system_error>
#include <vector>

#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <unistd.h>

namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t MiB = size_t{1} << 20, huge_page = 2 * MiB;
constexpr std::array sizes{100 * MiB, 256 * MiB, 512 * MiB, 1024 * MiB};
constexpr int rounds = 9;

double milliseconds_since(Clock::time_point start) {
    return std::chrono::duration<double, std::milli>{Clock::now() - start}.count();
}

void check(bool succeeded, const char *call) {
    if (!succeeded) {
        throw std::system_error{errno, std::generic_category(), call};
    }
}

// The rest of the file's first word that starts with `prefix`, and the word after it.
std::pair<std::string, std::string> find_word(const char *path, std::string_view prefix) {
    std::ifstream file{path};
    for (std::string word, next; file >> word;) {
        if (word.starts_with(prefix)) {
            file >> next;
            return {word.substr(prefix.size()), next};
        }
    }
    return {};
}

size_t bytes_in_huge_pages() {
    return std::stoull(find_word("/proc/self/smaps_rollup", "AnonHugePages:").second) * 1024;
}

double time_buffer(size_t size) {
    const auto start = Clock::now();
    const gpubuf::Buffer buffer{size, {.contiguous = true}};
    return milliseconds_since(start);
}

double time_huge_pages(size_t size) {
    const auto start = Clock::now();
    const size_t mapped = size + huge_page;
    void *base = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    check(base != MAP_FAILED, "mmap");
    void *aligned = base;
    size_t space = mapped;
    std::align(huge_page, size, aligned, space);
    check(madvise(aligned, size, MADV_HUGEPAGE) == 0, "MADV_HUGEPAGE");
    check(madvise(aligned, size, MADV_POPULATE_WRITE) == 0, "MADV_POPULATE_WRITE");
    const double elapsed = milliseconds_since(start);

    const bool all_huge = bytes_in_huge_pages() >= size;
    munmap(base, mapped);
    if (!all_huge) {
        throw std::runtime_error{"the kernel gave small pages, which would flatter the module"};
    }
    return elapsed;
}

double median(std::vector<double> values) {
    std::ranges::sort(values);
    return values[values.size() / 2];
}

bool has_reserve() {
    return gpubuf::module_info().reserve_size != 0;
}

void print_heading() {
    utsname system{};
    check(uname(&system) == 0, "uname");
    const std::string setting = find_word("/proc/cmdline", "init_on_alloc=").first;
    std::printf("Linux %s, init_on_alloc=%s, %s, medians of %d\n", system.release,
                setting.empty() ? "default" : setting.c_str(),
                has_reserve() ? "from the reserve" : "with no reserve", rounds);
    std::printf("%6s %11s %8s %8s %15s\n", "MiB", "gpubuf ms", "THP ms", "speed-up",
                "gpubuf ms/GiB");
}

// Pinned as CUDA pins the `thp` backend's memory, until the process ends.
void pin_a_memfd_where_the_search_starts() {
    constexpr size_t size = 1024 * MiB;
    time_buffer(size + size / 4); // freeing it puts those pages first in line
    const int file = memfd_create("pinned", MFD_CLOEXEC);
    check(file >= 0 && ftruncate(file, size) == 0, "memfd_create");
    iovec memory{mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0), size};
    io_uring_params defaults{};
    const long ring = syscall(SYS_io_uring_setup, 1, &defaults);
    check(syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS, &memory, 1) == 0,
          "pinning");
}

void compare_with_pinned_memory() {
    const auto time_pool = [] {
        std::vector<double> times;
        for (int round = 0; round < rounds; ++round) {
            const auto start = Clock::now();
            const gpubuf::Pool pool{8 * MiB, 24, {.contiguous = true}};
            times.push_back(milliseconds_since(start));
        }
        return median(times);
    };
    const double alone = time_pool();
    pin_a_memfd_where_the_search_starts();
    const double beside = time_pool();
    std::printf(
        "24 x 8 MiB: %.0f ms, and %.0f ms beside 1 GiB of pinned memfd: %.2f times as long\n",
        alone, beside, beside / alone);
}

void compare_with_huge_pages() {
    // A virtual machine pays for its first touch of each page.
    time_buffer(sizes.back());
    time_huge_pages(sizes.back());

    // Every round has every case, so that a slow spell of the host falls on all alike.
    std::array<std::vector<double>, sizes.size()> ours, theirs;
    for (int round = 0; round < rounds; ++round) {
        for (size_t index = 0; index < sizes.size(); ++index) {
            ours[index].push_back(time_buffer(sizes[index]));
            theirs[index].push_back(time_huge_pages(sizes[index]));
        }
    }
    for (size_t index = 0; index < sizes.size(); ++index) {
        const double buffer = median(ours[index]), huge = median(theirs[index]);
        const size_t mib = sizes[index] / MiB;
        std::printf("%6zu %11.0f %8.0f %8.2f %15.0f\n", mib, buffer, huge, huge / buffer,
                    buffer * 1024 / static_cast<double>(mib));
    }
}

} // namespace

int main(int argc, char **argv) {
    if (argc > 1) {
        std::fprintf(stderr, "usage: %s\nTimes allocations of up to 1 GiB.\n", argv[0]);
        return 2;
    }
    try {
        print_heading();
        compare_with_huge_pages();
        if (!has_reserve()) {
            compare_with_pinned_memory();
        }
    } catch (const std::exception &error) {
        std::fprintf(stderr, "gpubuf-bench-alloc: %s\n", error.what());
        return 1;
    }
}
