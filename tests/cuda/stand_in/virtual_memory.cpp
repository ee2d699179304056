// SPDX-License-Identifier: MIT
// Virtual memory management. An allocation is a memfd, and its handle is the fd's number.
#include "state.hpp"

#include <cstdlib>

#include <fcntl.h>
#include <linux/udmabuf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace gpubuf::impl::cuda {

using namespace stand_in;

namespace {

constexpr size_t granularity = size_t{2} << 20;

size_t size_of(int fd) {
    struct stat file {};
    return fstat(fd, &file) == 0 ? static_cast<size_t>(file.st_size) : 0;
}

auto &allocations_by_address() {
    static auto &allocations = *new std::map<uintptr_t, int>;
    return allocations;
}

} // namespace

Result cuMemGetAllocationGranularity(size_t *unit, const AllocationProperties * /*properties*/,
                                     int /*option*/) {
    *unit = granularity;
    return success;
}

// STAND_IN_FULL plays a GPU whose memory is in use.
Result cuMemCreate(Allocation *allocation, size_t size, const AllocationProperties *properties,
                   unsigned long long /*flags*/) {
    const Lock lock = enter();
    if (size % granularity != 0 || properties->handle_types != handle_is_fd) {
        return invalid_value;
    }
    if (const Result error = may_change_memory()) {
        return error;
    }
    if (std::getenv("STAND_IN_FULL") != nullptr) {
        return out_of_memory;
    }
    const int fd = memfd_create("stand-in", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    const char old_contents[] = "new device memory is not zeroed";
    if (fd < 0 || write(fd, old_contents, sizeof old_contents) < 0 ||
        ftruncate(fd, static_cast<off_t>(size)) != 0) {
        return operating_system;
    }
    *allocation = fd;
    return success;
}

Result cuMemRelease(Allocation allocation) {
    const Lock lock = enter();
    if (close(static_cast<int>(allocation)) != 0) {
        misuse("an allocation released twice");
    }
    return success;
}

Result cuMemExportToShareableHandle(void *fd, Allocation allocation, int /*type*/,
                                    unsigned long long /*flags*/) {
    const Lock lock = enter();
    const int copy = *static_cast<int *>(fd) = dup(static_cast<int>(allocation));
    return copy >= 0 ? success : operating_system;
}

Result cuMemImportFromShareableHandle(Allocation *allocation, void *fd, int /*type*/) {
    const Lock lock = enter();
    const int copy = fcntl(static_cast<int>(reinterpret_cast<intptr_t>(fd)), F_DUPFD_CLOEXEC, 0);
    *allocation = copy;
    return copy >= 0 ? success : operating_system;
}

Result cuMemAddressReserve(DevicePointer *address, size_t size, size_t /*alignment*/,
                           DevicePointer /*hint*/, unsigned long long /*flags*/) {
    const Lock lock = enter();
    void *host = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (host == MAP_FAILED) {
        return out_of_memory;
    }
    *address = tagged(current(), reinterpret_cast<uintptr_t>(host));
    return success;
}

Result cuMemAddressFree(DevicePointer address, size_t size) {
    const Lock lock = enter();
    if (state().regions.contains(untagged(address))) {
        misuse("addresses freed while they are mapped");
    }
    return munmap(as_bytes(untagged(address)), size) == 0 ? success : invalid_value;
}

Result cuMemMap(DevicePointer address, size_t size, size_t /*offset*/, Allocation allocation,
                unsigned long long /*flags*/) {
    const Lock lock = enter();
    const int fd = static_cast<int>(allocation);
    const bool mapped =
        size == size_of(fd) && mmap(as_bytes(untagged(address)), size, PROT_READ | PROT_WRITE,
                                    MAP_SHARED | MAP_FIXED, fd, 0) != MAP_FAILED;
    allocations_by_address()[untagged(address)] = fd;
    return mapped ? success : invalid_value;
}

// The kernel's udmabuf plays the GPU's exporter. On a machine without it, the memfd stands in.
Result cuMemGetHandleForAddressRange(void *handle, DevicePointer address, size_t size, int type,
                                     unsigned long long /*flags*/) {
    const Lock lock = enter();
    const auto [base, memfd] = *std::prev(allocations_by_address().upper_bound(untagged(address)));
    udmabuf_create range{static_cast<uint32_t>(memfd), 0, untagged(address) - base, size};
    if (type != handle_is_dmabuf || (range.offset | size) % getpagesize() != 0 ||
        range.offset + size > size_of(memfd)) {
        return invalid_value;
    }
    const int exporter = open("/dev/udmabuf", O_RDWR | O_CLOEXEC);
    fcntl(memfd, F_ADD_SEALS, F_SEAL_SHRINK);
    const int fd = exporter >= 0 ? ioctl(exporter, UDMABUF_CREATE, &range) : dup(memfd);
    close(exporter);
    *static_cast<int *>(handle) = fd;
    return fd >= 0 ? success : operating_system;
}

Result cuMemSetAccess(DevicePointer address, size_t size, const AccessDescription *access,
                      size_t /*count*/) {
    const Lock lock = enter();
    state().regions[untagged(address)] = {size, ++state().last_id, nullptr, true,
                                          access->flags == access_read};
    return success;
}

// It does not wait for kernels, which then fault.
Result cuMemUnmap(DevicePointer address, size_t /*size*/) {
    const Lock lock = enter();
    spoils_capture();
    allocations_by_address().erase(untagged(address));
    return state().regions.erase(untagged(address)) != 0 ? success : invalid_value;
}

} // namespace gpubuf::impl::cuda
