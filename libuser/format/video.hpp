// SPDX-License-Identifier: MIT
// A picture format's colour and field order, which are in its reserved words:
//
//   6: a gpubuf_encoding    7: a gpubuf_range    8: a gpubuf_field_order
#pragma once

#include <gpubuf/gpubuf.h>

#include <algorithm>

namespace gpubuf::impl {

enum VideoWord { encoding_word = 6, range_word, field_order_word };

/// A value that this release does not know is given as unknown.
inline gpubuf_video video_of(const gpubuf_format &format) noexcept {
    const auto word = [&format](VideoWord index, uint32_t last) {
        return static_cast<int32_t>(format.reserved[index] <= last ? format.reserved[index] : 0);
    };
    return {.encoding = word(encoding_word, GPUBUF_ENCODING_SMPTE240M),
            .range = word(range_word, GPUBUF_RANGE_FULL),
            .field_order = word(field_order_word, GPUBUF_FIELDS_BOTTOM_ONLY)};
}

inline void set_video(gpubuf_format &format, const gpubuf_video &video) noexcept {
    format.reserved[encoding_word] = static_cast<uint32_t>(video.encoding);
    format.reserved[range_word] = static_cast<uint32_t>(video.range);
    format.reserved[field_order_word] = static_cast<uint32_t>(video.field_order);
}

inline bool has_alternate_fields(const gpubuf_format &format) noexcept {
    return format.reserved[field_order_word] == GPUBUF_FIELDS_ALTERNATE;
}

/// Whether the reserved words hold nothing else, and nothing that this release does not know.
inline bool has_only_video_words(const gpubuf_format &format) noexcept {
    gpubuf_format known{};
    set_video(known, video_of(format));
    return std::ranges::equal(format.reserved, known.reserved);
}

} // namespace gpubuf::impl
