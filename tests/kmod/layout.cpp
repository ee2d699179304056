// SPDX-License-Identifier: MIT
// The ABI is permanent: a change that breaks a line here breaks programs that are already built.
#include <gpubuf/uapi.h>

#include <cstddef>
#include <type_traits>

#define STRUCT(type, size, alignment)                                                              \
    static_assert(sizeof(type) == (size) && alignof(type) == (alignment) &&                        \
                  std::has_unique_object_representations_v<type>)
#define FIELD(type, field, offset) static_assert(offsetof(type, field) == (offset))

STRUCT(gpubuf_ioc_query, 96, 8);
FIELD(gpubuf_ioc_query, flags, 0);
FIELD(gpubuf_ioc_query, abi_version, 4);
FIELD(gpubuf_ioc_query, features, 8);
FIELD(gpubuf_ioc_query, page_size, 16);
FIELD(gpubuf_ioc_query, max_segments, 20);
FIELD(gpubuf_ioc_query, buddy_limit, 24);
FIELD(gpubuf_ioc_query, available, 32);
FIELD(gpubuf_ioc_query, total_limit, 40);
FIELD(gpubuf_ioc_query, total_used, 48);
FIELD(gpubuf_ioc_query, user_limit, 56);
FIELD(gpubuf_ioc_query, user_used, 64);
FIELD(gpubuf_ioc_query, lingering, 72);
FIELD(gpubuf_ioc_query, reserve_size, 80);
FIELD(gpubuf_ioc_query, reserve_free, 88);

STRUCT(gpubuf_ioc_alloc, 104, 8);
FIELD(gpubuf_ioc_alloc, flags, 0);
FIELD(gpubuf_ioc_alloc, segment_count, 4);
FIELD(gpubuf_ioc_alloc, segment_size, 8);
FIELD(gpubuf_ioc_alloc, alignment, 16);
FIELD(gpubuf_ioc_alloc, max_phys_addr, 24);
FIELD(gpubuf_ioc_alloc, node, 32);
FIELD(gpubuf_ioc_alloc, reserved, 36);
FIELD(gpubuf_ioc_alloc, label, 40);

STRUCT(gpubuf_ioc_segment, 16, 8);
FIELD(gpubuf_ioc_segment, phys_addr, 0);
FIELD(gpubuf_ioc_segment, node, 8);
FIELD(gpubuf_ioc_segment, source, 12);

STRUCT(gpubuf_ioc_info, 104, 8);
FIELD(gpubuf_ioc_info, flags, 0);
FIELD(gpubuf_ioc_info, capacity, 4);
FIELD(gpubuf_ioc_info, segments, 8);
FIELD(gpubuf_ioc_info, id, 16);
FIELD(gpubuf_ioc_info, segment_size, 24);
FIELD(gpubuf_ioc_info, segment_count, 32);
FIELD(gpubuf_ioc_info, owner_uid, 36);
FIELD(gpubuf_ioc_info, label, 40);

STRUCT(gpubuf_ioc_list, 120, 8);
FIELD(gpubuf_ioc_list, flags, 0);
FIELD(gpubuf_ioc_list, state, 4);
FIELD(gpubuf_ioc_list, id, 8);
FIELD(gpubuf_ioc_list, segment_size, 16);
FIELD(gpubuf_ioc_list, segment_count, 24);
FIELD(gpubuf_ioc_list, source, 28);
FIELD(gpubuf_ioc_list, owner_uid, 32);
FIELD(gpubuf_ioc_list, owner_pid, 36);
FIELD(gpubuf_ioc_list, owner_name, 40);
FIELD(gpubuf_ioc_list, label, 56);

STRUCT(gpubuf_ioc_export, 24, 8);
FIELD(gpubuf_ioc_export, flags, 0);
FIELD(gpubuf_ioc_export, reserved, 4);
FIELD(gpubuf_ioc_export, offset, 8);
FIELD(gpubuf_ioc_export, size, 16);

STRUCT(gpubuf_ioc_attach, 16, 4);
FIELD(gpubuf_ioc_attach, flags, 0);
FIELD(gpubuf_ioc_attach, address_bits, 4);
FIELD(gpubuf_ioc_attach, pci_domain, 8);
FIELD(gpubuf_ioc_attach, pci_bus, 12);
FIELD(gpubuf_ioc_attach, pci_device, 13);
FIELD(gpubuf_ioc_attach, pci_function, 14);
FIELD(gpubuf_ioc_attach, reserved, 15);

STRUCT(gpubuf_ioc_attach_dmabuf, 24, 4);
FIELD(gpubuf_ioc_attach_dmabuf, fd, 0);
FIELD(gpubuf_ioc_attach_dmabuf, reserved, 4);
FIELD(gpubuf_ioc_attach_dmabuf, card, 8);

STRUCT(gpubuf_ioc_bus_range, 16, 8);
FIELD(gpubuf_ioc_bus_range, bus_addr, 0);
FIELD(gpubuf_ioc_bus_range, size, 8);

STRUCT(gpubuf_ioc_bus_ranges, 32, 8);
FIELD(gpubuf_ioc_bus_ranges, flags, 0);
FIELD(gpubuf_ioc_bus_ranges, capacity, 4);
FIELD(gpubuf_ioc_bus_ranges, ranges, 8);
FIELD(gpubuf_ioc_bus_ranges, size, 16);
FIELD(gpubuf_ioc_bus_ranges, range_count, 24);
FIELD(gpubuf_ioc_bus_ranges, reserved, 28);

STRUCT(gpubuf_ioc_bus_addrs, 32, 8);
FIELD(gpubuf_ioc_bus_addrs, flags, 0);
FIELD(gpubuf_ioc_bus_addrs, capacity, 4);
FIELD(gpubuf_ioc_bus_addrs, bus_addrs, 8);
FIELD(gpubuf_ioc_bus_addrs, segment_size, 16);
FIELD(gpubuf_ioc_bus_addrs, segment_count, 24);
FIELD(gpubuf_ioc_bus_addrs, reserved, 28);

STRUCT(gpubuf_ioc_sync, 24, 8);
FIELD(gpubuf_ioc_sync, flags, 0);
FIELD(gpubuf_ioc_sync, reserved, 4);
FIELD(gpubuf_ioc_sync, offset, 8);
FIELD(gpubuf_ioc_sync, size, 16);

// The number as x86, Arm and RISC-V have it. POWER and a few others write the direction
// differently.
constexpr unsigned generic(unsigned command) {
    const unsigned writes = (_IOC_DIR(command) & _IOC_WRITE) != 0 ? 1U << 30 : 0;
    const unsigned reads = (_IOC_DIR(command) & _IOC_READ) != 0 ? 1U << 31 : 0;
    return reads | writes | _IOC_SIZE(command) << 16 | _IOC_TYPE(command) << 8 | _IOC_NR(command);
}

static_assert(generic(GPUBUF_IOC_QUERY) == 0xC060BF00);
static_assert(generic(GPUBUF_IOC_ALLOC) == 0x4068BF01);
static_assert(generic(GPUBUF_IOC_FREE) == 0x0000BF02);
static_assert(generic(GPUBUF_IOC_INFO) == 0xC068BF03);
static_assert(generic(GPUBUF_IOC_LIST) == 0xC078BF04);
static_assert(generic(GPUBUF_IOC_EXPORT) == 0x4018BF05);
static_assert(generic(GPUBUF_IOC_ATTACH) == 0x4010BF06);
static_assert(generic(GPUBUF_IOC_ATTACH_DMABUF) == 0x4018BF07);
static_assert(generic(GPUBUF_IOC_BUS_RANGES) == 0xC020BF23);
static_assert(generic(GPUBUF_IOC_BUS_ADDRS) == 0xC020BF20);
static_assert(generic(GPUBUF_IOC_SYNC) == 0x4018BF21);
static_assert(generic(GPUBUF_IOC_DETACH) == 0x0000BF22);

static_assert(GPUBUF_FEATURE_HUGE == 1 && GPUBUF_FEATURE_EXPORT == 2 && GPUBUF_FEATURE_ATTACH == 4);
static_assert(GPUBUF_FEATURE_IMPORT == 8);
static_assert(GPUBUF_ALLOC_ON_NODE == 1 && GPUBUF_ALLOC_NEAR_NODE == 2);
static_assert(GPUBUF_SOURCE_BUDDY == 1 && GPUBUF_SOURCE_HUGE == 2 && GPUBUF_SOURCE_RESERVE == 3);
static_assert(GPUBUF_INFO_PHYS_ADDR == 1 && GPUBUF_STATE_LINGERING == 1 &&
              GPUBUF_EXPORT_READ_ONLY == 1);
static_assert(GPUBUF_SYNC_FOR_CPU == 1 && GPUBUF_SYNC_FOR_DEVICE == 2);
