// SPDX-License-Identifier: MIT
// The ABI is permanent: a change that breaks a line here breaks programs that are already built.
#include <gpubuf/uapi.h>

#include <cstddef>
#include <type_traits>

#define STRUCT(type, size)                                                                         \
    static_assert(sizeof(type) == (size) && std::has_unique_object_representations_v<type>)
#define FIELD(type, field, offset) static_assert(offsetof(type, field) == (offset))

STRUCT(gpubuf_ioc_query, 80);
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

STRUCT(gpubuf_ioc_alloc, 104);
FIELD(gpubuf_ioc_alloc, flags, 0);
FIELD(gpubuf_ioc_alloc, segment_count, 4);
FIELD(gpubuf_ioc_alloc, segment_size, 8);
FIELD(gpubuf_ioc_alloc, alignment, 16);
FIELD(gpubuf_ioc_alloc, max_phys_addr, 24);
FIELD(gpubuf_ioc_alloc, node, 32);
FIELD(gpubuf_ioc_alloc, reserved, 36);
FIELD(gpubuf_ioc_alloc, label, 40);

STRUCT(gpubuf_ioc_segment, 16);
FIELD(gpubuf_ioc_segment, phys_addr, 0);
FIELD(gpubuf_ioc_segment, node, 8);
FIELD(gpubuf_ioc_segment, source, 12);

STRUCT(gpubuf_ioc_info, 104);
FIELD(gpubuf_ioc_info, flags, 0);
FIELD(gpubuf_ioc_info, capacity, 4);
FIELD(gpubuf_ioc_info, segments, 8);
FIELD(gpubuf_ioc_info, id, 16);
FIELD(gpubuf_ioc_info, segment_size, 24);
FIELD(gpubuf_ioc_info, segment_count, 32);
FIELD(gpubuf_ioc_info, owner_uid, 36);
FIELD(gpubuf_ioc_info, label, 40);

static_assert(GPUBUF_IOC_QUERY == 0xC050BF00);
static_assert(GPUBUF_IOC_ALLOC == 0x4068BF01);
static_assert(GPUBUF_IOC_FREE == 0x0000BF02);
static_assert(GPUBUF_IOC_INFO == 0xC068BF03);

static_assert(GPUBUF_FEATURE_HUGE == 1);
static_assert(GPUBUF_ALLOC_ON_NODE == 1 && GPUBUF_ALLOC_NEAR_NODE == 2);
static_assert(GPUBUF_SOURCE_BUDDY == 1 && GPUBUF_SOURCE_HUGE == 2);
static_assert(GPUBUF_INFO_PHYS_ADDR == 1);
