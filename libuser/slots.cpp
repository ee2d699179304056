// SPDX-License-Identifier: MIT
#include "slots.hpp"

#include "base/error.hpp"

namespace gpubuf::impl {
namespace {

size_t checked_count(size_t slot_size, size_t count) {
    if (slot_size == 0 || count == 0 || count > GPUBUF_MAX_SLOTS) {
        fail(GPUBUF_ERROR_INVALID, "cannot make ", count, " slots of ", slot_size,
             " bytes: there must be 1 to ", GPUBUF_MAX_SLOTS, ", of at least 1 byte");
    }
    return count;
}

gpubuf_memory_options with_whole_slots(gpubuf_memory_options options, size_t stride) {
    if (options.segment_size % stride != 0) {
        fail(GPUBUF_ERROR_INVALID, "a segment of ", options.segment_size,
             " bytes would split a slot; use a multiple of ", stride);
    }
    options.segment_size = options.segment_size != 0 ? options.segment_size : stride;
    return options;
}

std::byte *device_pointer(const Buffer &buffer, int gpu) {
    return gpu != GPUBUF_NO_GPU ? buffer.device(gpu) : nullptr;
}

} // namespace

Slots::Slots(size_t slot_size, size_t count, const gpubuf_memory_options &options, size_t tail)
    : slot_size_{slot_size}, count_{checked_count(slot_size, count)},
      stride_{round_up(slot_size, page_size())}, buffer_{multiply(stride_, count),
                                                         with_whole_slots(options, stride_), tail},
      device_{device_pointer(buffer_, buffer_.gpu_or(options.gpu))} {}

void Slots::require_index(size_t index) const {
    if (index >= count_) {
        fail(GPUBUF_ERROR_INVALID, "there is no slot ", index, " in a ring of ", count_);
    }
}

} // namespace gpubuf::impl
