// SPDX-License-Identifier: MIT
// The numbers that programs compile in. abidiff sees none of them: they are macros, or enums that
// travel as int.
#include <gpubuf/gpubuf.h>
#include <gpubuf/uapi.h>

#include <cstddef>
#include <initializer_list>

namespace {

constexpr bool count_from_0(int step, std::initializer_list<int> values) {
    int expected = 0;
    for (const int value : values) {
        if (value != expected) {
            return false;
        }
        expected += step;
    }
    return true;
}

} // namespace

static_assert(count_from_0(-1, {GPUBUF_OK, GPUBUF_ERROR_INVALID, GPUBUF_ERROR_NO_MEMORY,
                                GPUBUF_ERROR_LIMIT, GPUBUF_ERROR_PERMISSION,
                                GPUBUF_ERROR_UNSUPPORTED, GPUBUF_ERROR_BUSY, GPUBUF_ERROR_TIMEOUT,
                                GPUBUF_ERROR_SYSTEM, GPUBUF_ERROR_NO_GPU, GPUBUF_ERROR_GPU,
                                GPUBUF_ERROR_GPU_RESET, GPUBUF_ERROR_FORKED, GPUBUF_ERROR_NO_DEVICE,
                                GPUBUF_ERROR_UNREACHABLE, GPUBUF_ERROR_NO_WRITER,
                                GPUBUF_ERROR_PROTOCOL, GPUBUF_END, GPUBUF_ERROR_INCOMPLETE}));
static_assert(count_from_0(1, {GPUBUF_BACKEND_AUTO, GPUBUF_BACKEND_MODULE, GPUBUF_BACKEND_HUGETLB,
                               GPUBUF_BACKEND_THP, GPUBUF_BACKEND_PAGES, GPUBUF_BACKEND_FOREIGN}));
static_assert(count_from_0(1, {GPUBUF_READ_EVERY, GPUBUF_READ_LATEST}));
static_assert(count_from_0(1, {GPUBUF_TRANSPORT_AUTO, GPUBUF_TRANSPORT_DMABUF,
                               GPUBUF_TRANSPORT_USERPTR, GPUBUF_TRANSPORT_MMAP}));
static_assert(count_from_0(1,
                           {GPUBUF_ENCODING_UNKNOWN, GPUBUF_ENCODING_BT601, GPUBUF_ENCODING_BT709,
                            GPUBUF_ENCODING_BT2020, GPUBUF_ENCODING_SMPTE240M}));
static_assert(count_from_0(1, {GPUBUF_RANGE_UNKNOWN, GPUBUF_RANGE_LIMITED, GPUBUF_RANGE_FULL}));
static_assert(count_from_0(1, {GPUBUF_FIELDS_UNKNOWN, GPUBUF_FIELDS_PROGRESSIVE,
                               GPUBUF_FIELDS_TOP_FIRST, GPUBUF_FIELDS_BOTTOM_FIRST,
                               GPUBUF_FIELDS_SEQUENTIAL_TOP_FIRST,
                               GPUBUF_FIELDS_SEQUENTIAL_BOTTOM_FIRST, GPUBUF_FIELDS_ALTERNATE,
                               GPUBUF_FIELDS_TOP_ONLY, GPUBUF_FIELDS_BOTTOM_ONLY}));

// NOLINTBEGIN(misc-redundant-expression): each side is the other's expansion, which is the point
static_assert(GPUBUF_NO_GPU == -1 && GPUBUF_ANY_NODE == -1 && GPUBUF_FOREVER == -1);
static_assert(GPUBUF_MEMORY_CONTIGUOUS == 1 && GPUBUF_WRAP_READ_ONLY == 1);
static_assert(GPUBUF_EXPORT_READ_ONLY == 1 && GPUBUF_FRAME_DAMAGED == 1);
static_assert(GPUBUF_MAX_PLANES == 4);
static_assert(GPUBUF_RING_IN_ORDER == 1 && GPUBUF_READER_EARLY == 1);
static_assert(GPUBUF_READER_RECONNECT == 2 && GPUBUF_READER_RECONNECT_AFTER_END == 4);
static_assert(GPUBUF_READER_INFO_STALLING == 1 && GPUBUF_READER_INFO_SKIPPED == 2 &&
              GPUBUF_READER_INFO_OLD == 4 && GPUBUF_MAX_NAME_SIZE == 64);
static_assert(GPUBUF_REPORT_CAMERA == 1 && GPUBUF_REPORT_ENDED == 2 &&
              GPUBUF_REPORT_NO_ANSWER == 4 && GPUBUF_REPORT_OLD_WRITER == 8);
static_assert(GPUBUF_FRAME_BOTTOM_FIELD == 2 && GPUBUF_CAMERA_RESTORE == 1);
static_assert(GPUBUF_CONTROL_READ_ONLY == 1 && GPUBUF_CONTROL_INACTIVE == 2);
static_assert(GPUBUF_CONVERT_BGR == 1 && GPUBUF_CONVERT_INTERLEAVED == 2 &&
              GPUBUF_CONVERT_LETTERBOX == 4);
static_assert(GPUBUF_PROGRESS_CANCELLED == 0x80000000);
// NOLINTEND(misc-redundant-expression)
static_assert(GPUBUF_MAX_SLOTS >= 4096 && GPUBUF_MAX_READERS >= 32 &&
              GPUBUF_MAX_FRAME_STREAMS >= 4);

// With padding at its end, a struct could gain a field without its struct_size telling. So none
// may end in a pointer either, which 32-bit machines would pad.
#define ENDS_WITH(type, last)                                                                      \
    static_assert(offsetof(type, last) + sizeof(type::last) == sizeof(type))

ENDS_WITH(gpubuf_memory_options, max_phys_addr);
ENDS_WITH(gpubuf_buffer_info, reserved);
ENDS_WITH(gpubuf_camera_options, flags);
ENDS_WITH(gpubuf_control, name);
ENDS_WITH(gpubuf_converter_options, fill);
ENDS_WITH(gpubuf_frame, epoch);
ENDS_WITH(gpubuf_gpu_info, reserved);
ENDS_WITH(gpubuf_module_info, reserve_free);
ENDS_WITH(gpubuf_module_entry, label);
ENDS_WITH(gpubuf_publish_options, meta_size);
ENDS_WITH(gpubuf_ring_options, stall_timeout_ns);
ENDS_WITH(gpubuf_reader_options, wait_ns);
ENDS_WITH(gpubuf_ring_report, path);
ENDS_WITH(gpubuf_reader_stats, slot_count);
ENDS_WITH(gpubuf_ring_stats, lost_to_stall);
