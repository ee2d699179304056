// SPDX-License-Identifier: MIT
// The raw ABI of /dev/gpubuf. A try_* call returns 0 or the errno, and asserts that any refusal
// that needs no search for memory came at once. The others assert success.
#pragma once

#include <gpubuf/uapi.h>

#include <cerrno>

#include <fcntl.h>

#include "system.hpp"

#include "harness.hpp"

namespace test {

/// A segment size that the page allocator gives, and one that it does not.
inline constexpr size_t buddy_size = 256 * KiB;
inline const size_t huge_size = largest_buddy_block() / 2 * 3;

Fd open_device(int access = O_RDWR);

int try_ioctl(int fd, unsigned long command, void *argument);
int try_alloc(int fd, gpubuf_ioc_alloc request);
int try_free(int fd);
int try_map(int fd, size_t size, off_t offset = 0, int flags = MAP_SHARED);
int try_map_writable(int fd, size_t size);

gpubuf_ioc_alloc request(uint64_t segment_size, uint32_t segment_count = 1);

/// Skips the test if the buffer is larger than the cap; or, outside the guest, cannot be had now.
Fd allocate(const gpubuf_ioc_alloc &request);
Fd allocate(uint64_t segment_size, uint32_t segment_count = 1);

int try_export(int fd, gpubuf_ioc_export range);
Fd export_range(int fd, uint64_t offset, uint64_t size, uint32_t flags = 0);

gpubuf_ioc_query query();
gpubuf_ioc_info info(int fd);

/// Skips the test if the caller may neither see nor choose them.
void require_physical_addresses();

/// With GPUBUF_INFO_PHYS_ADDR, skips the test without the privilege.
std::vector<gpubuf_ioc_segment> segments(int fd, uint32_t flags = 0);

/// What the caller's user has been charged since this was constructed.
class Usage {
public:
    uint64_t bytes() const { return query().user_used - start_.user_used; }
    uint64_t lingering() const { return query().lingering - start_.lingering; }
    bool returns_to_zero() const {
        return eventually([this] { return bytes() == 0 && lingering() == 0; });
    }

private:
    gpubuf_ioc_query start_ = query();
};

} // namespace test
