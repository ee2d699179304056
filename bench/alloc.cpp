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

#include <sys/mman.h>
#include <sys/utsname.h>

namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t MiB = size_t{1} << 20, huge_page = 2 * MiB;
constexpr std::array sizes{100 * MiB, 256 * MiB, 512 * MiB, 1024 * MiB};
constexpr int rounds = 5;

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

void print_heading() {
    utsname system{};
    check(uname(&system) == 0, "uname");
    const std::string setting = find_word("/proc/cmdline", "init_on_alloc=").first;
    std::printf("Linux %s, init_on_alloc=%s, medians of %d\n", system.release,
                setting.empty() ? "default" : setting.c_str(), rounds);
    std::printf("%6s %11s %8s %7s %15s\n", "MiB", "gpubuf ms", "THP ms", "ratio", "gpubuf ms/GiB");
}

void run() {
    if (gpubuf::module_info().reserve_size != 0) {
        throw std::runtime_error{"load the module without a reserve: this times the search too"};
    }
    print_heading();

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
        std::printf("%6zu %11.0f %8.0f %7.2f %15.0f\n", mib, buffer, huge, buffer / huge,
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
        run();
    } catch (const std::exception &error) {
        std::fprintf(stderr, "gpubuf-bench-alloc: %s\n", error.what());
        return 1;
    }
}
