// SPDX-License-Identifier: MIT
#include "system.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <iterator>
#include <sstream>

#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "harness.hpp"

namespace test {
namespace {

constexpr uint64_t pagemap_present = uint64_t{1} << 63;
constexpr uint64_t pagemap_frame = (uint64_t{1} << 55) - 1;

Bytes map(int fd, size_t size, off_t offset, int protection, int flags) {
    void *address = mmap(nullptr, size, protection, MAP_SHARED | flags, fd, offset);
    if (address == MAP_FAILED) {
        fail_msg("cannot map %zu bytes: %s", size, std::strerror(errno));
    }
    return {static_cast<std::byte *>(address), size};
}

std::span<uint64_t> words(Bytes bytes) {
    return {reinterpret_cast<uint64_t *>(bytes.data()), bytes.size() / sizeof(uint64_t)};
}

uint64_t first_word(uint64_t seed) {
    return (seed << 40) + 1;
}

std::vector<uint64_t> pagemap(Bytes bytes) {
    std::vector<uint64_t> entries((bytes.size() + page - 1) / page);
    const size_t size = entries.size() * sizeof(uint64_t);
    const size_t offset = reinterpret_cast<uintptr_t>(bytes.data()) / page * sizeof(uint64_t);
    const Fd file{"/proc/self/pagemap", O_RDONLY};
    assert_int_equal(pread(file, entries.data(), size, offset), size);
    return entries;
}

struct Capabilities {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};

    Capabilities() { assert_int_equal(syscall(SYS_capget, &header, sets.data()), 0); }
};

} // namespace

size_t largest_buddy_block() noexcept {
    constexpr ptrdiff_t heading_words = 4; // "Node 0, zone Normal", then a count for each order
    constexpr ptrdiff_t usual_orders = 11; // for a sandbox that hides the file
    const std::string text = read_file("/proc/buddyinfo");
    std::istringstream line{text.substr(0, text.find('\n'))};
    const ptrdiff_t orders =
        std::distance(std::istream_iterator<std::string>{line}, {}) - heading_words;
    return static_cast<size_t>(getpagesize()) << ((orders > 0 ? orders : usual_orders) - 1);
}

size_t huge_page() {
    const std::string stated = read_file("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size");
    return std::strtoul(stated.c_str(), nullptr, 10);
}

Fd::Fd(int fd) : gpubuf::impl::Fd{fd} {
    assert_return_code(fd, errno);
}

Fd::Fd(const std::string &path, int flags)
    : gpubuf::impl::Fd{open(path.c_str(), flags | O_CLOEXEC)} {
    if (get() < 0) {
        fail_msg("cannot open %s: %s", path.c_str(), std::strerror(errno));
    }
}

Mapping::Mapping(size_t size) : Bytes{map(-1, size, 0, PROT_READ | PROT_WRITE, MAP_ANONYMOUS)} {}

Mapping::Mapping(int fd, size_t size, off_t offset, int protection)
    : Bytes{map(fd, size, offset, protection, 0)} {}

void Mapping::unmap() {
    const Bytes bytes = std::exchange<Bytes>(*this, Bytes{});
    if (!bytes.empty()) {
        assert_return_code(munmap(bytes.data(), bytes.size()), errno);
    }
}

Fd splice_first_page(Bytes bytes) {
    std::array<int, 2> ends{};
    assert_return_code(pipe2(ends.data(), O_CLOEXEC), errno);
    const Fd write_end{ends[1]};
    const iovec range{bytes.data(), page};
    assert_int_equal(vmsplice(write_end, &range, 1, 0), page);
    return Fd{ends[0]};
}

void fill(Bytes bytes, uint64_t seed) {
    uint64_t next = first_word(seed);
    for (uint64_t &word : words(bytes)) {
        word = next++;
    }
}

bool is_filled(Bytes bytes, uint64_t seed) {
    const auto all = words(bytes);
    uint64_t next = first_word(seed);
    return std::all_of(all.begin(), all.end(), [&next](uint64_t word) { return word == next++; });
}

bool is_zero(Bytes bytes) {
    const auto all = words(bytes);
    return std::all_of(all.begin(), all.end(), [](uint64_t word) { return word == 0; });
}

bool can_see_frames() {
    const Mapping probe{page};
    fill(probe, 1);
    return (pagemap(probe).front() & pagemap_frame) != 0;
}

std::vector<uint64_t> frames(Bytes bytes) {
    if (!can_see_frames()) {
        skip_because("pagemap shows frame numbers only to root");
    }
    auto entries = pagemap(bytes);
    for (uint64_t &entry : entries) {
        assert_true(entry & pagemap_present);
        entry &= pagemap_frame;
    }
    return entries;
}

bool is_all_present(Bytes bytes) {
    const auto entries = pagemap(bytes);
    return std::all_of(entries.begin(), entries.end(),
                       [](uint64_t entry) { return (entry & pagemap_present) != 0; });
}

bool is_one_run(std::span<const uint64_t> frames) {
    const auto is_gap = [](uint64_t frame, uint64_t next) { return next != frame + 1; };
    return std::adjacent_find(frames.begin(), frames.end(), is_gap) == frames.end();
}

bool have_common_frame(std::vector<uint64_t> some, std::span<const uint64_t> others) {
    std::sort(some.begin(), some.end());
    return std::any_of(others.begin(), others.end(), [&some](uint64_t frame) {
        return std::binary_search(some.begin(), some.end(), frame);
    });
}

bool has_capability(int capability) {
    return (Capabilities{}.sets.at(CAP_TO_INDEX(capability)).effective & CAP_TO_MASK(capability)) !=
           0;
}

void drop_capability(int capability) {
    Capabilities own;
    own.sets.at(CAP_TO_INDEX(capability)).effective &= ~CAP_TO_MASK(capability);
    assert_int_equal(syscall(SYS_capset, &own.header, own.sets.data()), 0);
}

void run_on_cpu(int cpu) {
    cpu_set_t cpus{};
    CPU_SET(cpu, &cpus);
    assert_return_code(sched_setaffinity(0, sizeof cpus, &cpus), errno);
}

std::string read_file(const std::string &path) {
    std::string text;
    const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        const Fd file{fd};
        std::array<char, 4096> chunk{};
        for (ssize_t got = 0; (got = read(file, chunk.data(), chunk.size())) > 0;) {
            text.append(chunk.data(), got);
        }
    }
    return text;
}

bool in_guest() {
    return read_file("/proc/cmdline").find(" gpubuf_guest=1") != std::string::npos;
}

} // namespace test
