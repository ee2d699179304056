// SPDX-License-Identifier: MIT
// Registered host memory and device memory.
#include "state.hpp"

#include <cstdlib>
#include <cstring>

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

namespace stand_in {
namespace {

constexpr int tag_shift = 56;

auto overlapping(uintptr_t start, size_t size) {
    auto &regions = state().regions;
    auto found = regions.lower_bound(start + size);
    if (found == regions.begin()) {
        return regions.end();
    }
    --found;
    return found->first + found->second.size > start ? found : regions.end();
}

// Reading through the kernel takes a pin. Adding 0 to a futex writes, and changes nothing.
bool can_pin_page(uint8_t *page, bool read_only) {
    uint8_t byte = 0;
    const iovec to{&byte, 1}, from{page, 1};
    return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == 1 &&
           (read_only || syscall(SYS_futex, page, FUTEX_WAKE_OP_PRIVATE, 0, nullptr, page,
                                 FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) >= 0);
}

// Faulting the pages in is refused for the same mappings as a pin: unmapped, read-only, VM_PFNMAP.
bool can_pin(uintptr_t start, size_t size, bool read_only) {
    const int advice = read_only ? MADV_POPULATE_READ : MADV_POPULATE_WRITE;
    uintptr_t page = start / getpagesize() * getpagesize();
    if (madvise(as_bytes(page), 0, advice) == 0) { // since Linux 5.14
        return madvise(as_bytes(page), start + size - page, advice) == 0;
    }
    while (page < start + size && can_pin_page(as_bytes(page), read_only)) {
        page += getpagesize();
    }
    return page >= start + size;
}

// Device memory that is not a pool's belongs to one context, and to its green ones.
bool is_reachable(const Region &region, RawContext context) {
    return !region.on_device || region.owner == nullptr || region.owner == context ||
           region.owner == context->green_parent;
}

Result allocate(DevicePointer *address, size_t size, RawContext context, bool pooled) {
    if (size > memory_of_a_gpu) {
        return out_of_memory;
    }
    const auto host = reinterpret_cast<uintptr_t>(std::malloc(size));
    state().regions[host] = {size, ++state().last_id, pooled ? nullptr : context, true, false};
    *address = tagged(context, host);
    return success;
}

void release(DevicePointer address) {
    if (state().regions.erase(untagged(address)) == 0) {
        misuse("device memory freed twice");
    }
    std::free(as_bytes(untagged(address)));
}

} // namespace

DevicePointer tagged(RawContext context, uintptr_t host) {
    return host | DevicePointer(context->device + 1) << tag_shift;
}

uintptr_t untagged(DevicePointer address) {
    return address & ((DevicePointer{1} << tag_shift) - 1);
}

uint8_t *as_bytes(uintptr_t address) {
    return reinterpret_cast<uint8_t *>(address); // NOLINT(performance-no-int-to-ptr)
}

Result may_change_memory() {
    return spoils_capture() ? capture_unsupported : status_of(current());
}

uint8_t *translate(RawContext context, const void *address, size_t size, bool write) {
    const auto device = reinterpret_cast<DevicePointer>(address);
    const uintptr_t host = untagged(device);
    const auto found = overlapping(host, 1);
    const bool good = found != state().regions.end() && device == tagged(context, host) &&
                      host + size <= found->first + found->second.size &&
                      is_reachable(found->second, context) && !(write && found->second.read_only);
    return good ? as_bytes(host) : nullptr;
}

} // namespace stand_in

namespace gpubuf::impl::cuda {

using namespace stand_in;

Result cuMemHostRegister_v2(void *host, size_t size, unsigned flags) {
    const Lock lock = enter();
    const auto start = reinterpret_cast<uintptr_t>(host);
    const bool read_only = (flags & register_read_only) != 0;
    if ((flags & register_portable) == 0 || (flags & register_device_map) == 0) {
        misuse("a registration that is not portable and mapped");
    }
    if (const Result error = may_change_memory()) {
        return error;
    }
    if (read_only && !read_only_is("supported")) {
        return not_supported;
    }
    if (overlapping(start, size) != state().regions.end()) {
        return already_registered;
    }
    if (!can_pin(start, size, read_only || read_only_is("host-page-tables"))) {
        return invalid_value;
    }
    state().regions[start] = {size, ++state().last_id, current(), false, read_only};
    return success;
}

Result cuMemHostUnregister(void *host) {
    Lock lock = enter();
    if (const Result error = may_change_memory()) {
        return error;
    }
    drain(lock, current());
    const auto start = reinterpret_cast<uintptr_t>(host);
    if (!can_pin(start, 1, true)) {
        misuse("memory unmapped before it was unregistered");
    }
    return state().regions.erase(start) != 0 ? success : not_registered;
}

Result cuMemHostGetDevicePointer_v2(DevicePointer *address, void *host, unsigned /*flags*/) {
    const Lock lock = enter();
    if (const Result error = status_of(current())) {
        return error;
    }
    *address = tagged(current(), reinterpret_cast<uintptr_t>(host));
    return overlapping(untagged(*address), 1) != state().regions.end() ? success : invalid_value;
}

Result cuMemAlloc_v2(DevicePointer *address, size_t size) {
    const Lock lock = enter();
    const Result error = may_change_memory();
    return error != success ? error : allocate(address, size, current(), false);
}

Result cuMemAllocAsync(DevicePointer *address, size_t size, Stream stream) {
    const Lock lock = enter();
    return on_stream(stream, [=](const auto &queue) {
        return queue->context->device == 0 ? allocate(address, size, queue->context, true)
                                           : not_supported;
    });
}

Result cuMemFree_v2(DevicePointer address) {
    const Lock lock = enter();
    const Result error = may_change_memory();
    if (error == success) {
        release(address);
    }
    return error;
}

Result cuMemFreeAsync(DevicePointer address, Stream stream) {
    const Lock lock = enter();
    return on_stream(stream, [address](const auto &queue) {
        enqueue(queue, [address](Lock & /*held*/) { release(address); });
        return success;
    });
}

// Pageable memory would be staged through a hidden copy, so here it is a misuse.
Result cuMemcpyHtoDAsync_v2(DevicePointer to, const void *from, size_t size, Stream stream) {
    const Lock lock = enter();
    return on_stream(stream, [=](const auto &queue) {
        // Pageable memory is read before the call returns. A frame is too large to be sent that
        // way.
        constexpr size_t most_pageable = 200'000;
        const auto *bytes = static_cast<const uint8_t *>(from);
        const DevicePointer source = tagged(queue->context, reinterpret_cast<uintptr_t>(from));
        const bool pinned = translate(queue->context, as_bytes(source), size, false) != nullptr;
        enqueue(queue, [=, context = queue->context,
                        staged = std::vector(bytes, bytes + (pinned ? 0 : size))](Lock & /*held*/) {
            uint8_t *target = translate(context, as_bytes(to), size, true);
            if (target == nullptr ||
                (pinned ? translate(context, as_bytes(source), size, false) == nullptr
                        : size > most_pageable)) {
                misuse("a copy from memory that is not registered, or to memory that is not there");
            }
            std::memcpy(target, pinned ? from : staged.data(), size);
        });
        return success;
    });
}

Result cuMemcpyDtoHAsync_v2(void *to, DevicePointer from, size_t size, Stream stream) {
    const Lock lock = enter();
    return on_stream(stream, [=](const auto &queue) {
        enqueue(queue, [=, context = queue->context](Lock & /*held*/) {
            const uint8_t *source = translate(context, as_bytes(from), size, false);
            if (source == nullptr) {
                misuse("a copy from device memory that is not there");
            }
            std::memcpy(to, source, size);
        });
        return success;
    });
}

Result cuMemcpyAsync(DevicePointer to, DevicePointer from, size_t size, Stream stream) {
    return cuMemcpyHtoDAsync_v2(to, as_bytes(untagged(from)), size, stream);
}

Result cuMemsetD8Async(DevicePointer to, unsigned char value, size_t size, Stream stream) {
    const Lock lock = enter();
    return on_stream(stream, [=](const auto &queue) {
        enqueue(queue, [=, context = queue->context](Lock & /*held*/) {
            uint8_t *target = translate(context, as_bytes(to), size, true);
            if (target == nullptr) {
                misuse("a memset of memory that is not there");
            }
            std::memset(target, value, size);
        });
        return success;
    });
}

Result cuPointerGetAttribute(void *value, int attribute, DevicePointer address) {
    const Lock lock = enter();
    const auto found = overlapping(untagged(address), 1);
    if (found == state().regions.end()) {
        return invalid_value;
    }
    if (attribute == device_pointer && is_reachable(found->second, current())) {
        *static_cast<DevicePointer *>(value) = address;
    } else if (attribute == memory_type) {
        *static_cast<int *>(value) = found->second.on_device ? memory_type_device : 1;
    } else if (attribute == buffer_id) {
        *static_cast<Id *>(value) = found->second.id;
    } else {
        return invalid_value;
    }
    return success;
}

} // namespace gpubuf::impl::cuda
