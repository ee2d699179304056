// SPDX-License-Identifier: MIT
// Files, mappings and what the kernel says of them. Anything not named try_* asserts success.
#pragma once

#include "base/fd.hpp"

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <sys/mman.h>
#include <unistd.h>

namespace test {

inline const size_t page = static_cast<size_t>(getpagesize());

/// The largest block of the kernel's page allocator, by /proc/buddyinfo: 4 MiB on x86-64.
size_t largest_buddy_block() noexcept;

/// 2 MiB on x86-64, and 0 without transparent huge pages.
size_t huge_page();

/// The library's owned fd, which here must be valid, and converts to its number.
struct Fd : gpubuf::impl::Fd {
    explicit Fd(int fd);
    Fd(const std::string &path, int flags);

    operator int() const { return get(); }
    void close() { const gpubuf::impl::Fd closed{release()}; }
};

using Bytes = std::span<std::byte>;

/// A shared mapping of `fd`; or, given only a size, of anonymous memory.
class Mapping : public Bytes {
public:
    explicit Mapping(size_t size);
    Mapping(int fd, size_t size, off_t offset = 0, int protection = PROT_READ | PROT_WRITE);
    Mapping(Mapping &&other) noexcept : Bytes{std::exchange<Bytes>(other, Bytes{})} {}
    ~Mapping() { unmap(); }

    void unmap();
};

/// Holds a reference to the first page of `bytes` until closed, as a pipe does after vmsplice().
Fd splice_first_page(Bytes bytes);

/// Fills with words that are never zero, and differ by position and by `seed`.
void fill(Bytes bytes, uint64_t seed);
bool is_filled(Bytes bytes, uint64_t seed);
bool is_zero(Bytes bytes);

/// The frame number of each page, from /proc/self/pagemap. Skips the test without the privilege.
std::vector<uint64_t> frames(Bytes bytes);
bool can_see_frames();
bool is_all_present(Bytes bytes);
bool is_one_run(std::span<const uint64_t> frames);
bool have_common_frame(std::vector<uint64_t> some, std::span<const uint64_t> others);

bool has_capability(int capability);
void drop_capability(int capability);

/// Confines the calling thread, and its later children, to that CPU.
void run_on_cpu(int cpu);

/// The file's text, or nothing if it cannot be read.
std::string read_file(const std::string &path);

/// Whether scripts/guest booted this machine.
bool in_guest();

} // namespace test
