// SPDX-License-Identifier: MIT
#include <chrono>

#include <linux/capability.h>
#include <sys/ioctl.h>

#include "device.hpp"

namespace test {
namespace {

constexpr std::chrono::seconds at_once{3};

int errno_of(const std::function<bool()> &succeeds) {
    const auto start = std::chrono::steady_clock::now();
    const int error = succeeds() ? 0 : errno;
    if (error != 0 && error != ENOMEM) {
        assert_true(std::chrono::steady_clock::now() - start < at_once);
    }
    return error;
}

} // namespace

Fd open_device(int access) {
    return {GPUBUF_DEVICE_PATH, access};
}

int try_ioctl(int fd, unsigned long command, void *argument) {
    return errno_of([=] { return ioctl(fd, command, argument) == 0; });
}

int try_alloc(int fd, gpubuf_ioc_alloc request) {
    return try_ioctl(fd, GPUBUF_IOC_ALLOC, &request);
}

int try_free(int fd) {
    return try_ioctl(fd, GPUBUF_IOC_FREE, nullptr);
}

int try_map(int fd, size_t size, off_t offset, int flags) {
    return errno_of([=] {
        void *address = mmap(nullptr, size, PROT_READ, flags, fd, offset);
        return address != MAP_FAILED && munmap(address, size) == 0;
    });
}

int try_map_writable(int fd, size_t size) {
    void *data = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return data == MAP_FAILED ? errno : munmap(data, size);
}

gpubuf_ioc_alloc request(uint64_t segment_size, uint32_t segment_count) {
    gpubuf_ioc_alloc result{};
    result.segment_size = segment_size;
    result.segment_count = segment_count;
    return result;
}

Fd allocate(const gpubuf_ioc_alloc &request) {
    Fd file = open_device();
    const int error = try_alloc(file, request);
    const bool is_too_large = request.segment_size * request.segment_count > query().user_limit;
    if ((error == ENOMEM || error == EDQUOT) && (is_too_large || !in_guest())) {
        skip_because("this machine cannot spare " + std::to_string(request.segment_count) + " x " +
                     std::to_string(request.segment_size) + " bytes now");
    }
    assert_int_equal(error, 0);
    return file;
}

Fd allocate(uint64_t segment_size, uint32_t segment_count) {
    return allocate(request(segment_size, segment_count));
}

int try_export(int fd, gpubuf_ioc_export range) {
    const int dmabuf = ioctl(fd, GPUBUF_IOC_EXPORT, &range);
    return dmabuf < 0 ? errno : close(dmabuf);
}

Fd export_range(int fd, uint64_t offset, uint64_t size, uint32_t flags) {
    gpubuf_ioc_export range{flags, 0, offset, size};
    return Fd{ioctl(fd, GPUBUF_IOC_EXPORT, &range)};
}

gpubuf_ioc_query query() {
    gpubuf_ioc_query result{};
    assert_int_equal(try_ioctl(open_device(O_RDONLY), GPUBUF_IOC_QUERY, &result), 0);
    return result;
}

gpubuf_ioc_info info(int fd) {
    gpubuf_ioc_info result{};
    assert_int_equal(try_ioctl(fd, GPUBUF_IOC_INFO, &result), 0);
    return result;
}

void require_physical_addresses() {
    if (!has_capability(CAP_SYS_RAWIO)) {
        skip_because("physical addresses need CAP_SYS_RAWIO");
    }
}

std::vector<gpubuf_ioc_segment> segments(int fd, uint32_t flags) {
    if ((flags & GPUBUF_INFO_PHYS_ADDR) != 0) {
        require_physical_addresses();
    }
    gpubuf_ioc_info argument = info(fd);
    std::vector<gpubuf_ioc_segment> list(argument.segment_count);
    argument.flags = flags;
    argument.capacity = argument.segment_count;
    argument.segments = reinterpret_cast<uintptr_t>(list.data());
    assert_int_equal(try_ioctl(fd, GPUBUF_IOC_INFO, &argument), 0);
    return list;
}

} // namespace test
