// SPDX-License-Identifier: MIT
// Finding a picture's rows, and the boxes to take from it. Both processors run this.
#pragma once

#include "convert/filter.hpp"

namespace gpubuf::impl::convert {

/// A Bayer pixel on the frame's edge takes the colour of its inner neighbour, as in OpenCV.
GPUBUF_ANYWHERE int inner(const Axis &axis, int position) {
    return clamped(position, 1, axis.frame_size - 2);
}

/// The columns or rows whose samples give these their colours.
GPUBUF_ANYWHERE Span samples_for(const Source &source, const Axis &axis, Span pixels) {
    return source.kind == Kind::bayer
               ? Span{inner(axis, pixels.first) - 1, inner(axis, pixels.last) + 1}
               : pixels;
}

GPUBUF_ANYWHERE int row_in(const Plane &plane, int y) {
    return lesser(y >> plane.y_shift, plane.last_row);
}

/// From the start of the frame. Each plane has its own two fields.
GPUBUF_ANYWHERE uint64_t offset_of(const Source &source, const Plane &plane, int row) {
    if (source.fields != Fields::woven) {
        const int first_parity = source.fields == Fields::bottom_then_top ? 1 : 0;
        const int first_rows = (plane.last_row + 2 - first_parity) >> 1;
        row = (row >> 1) + ((row & 1) == first_parity ? 0 : first_rows);
    }
    return plane.offset + uint64_t{plane.pitch} * static_cast<unsigned>(row);
}

/// How much of the frame must have arrived for the colours of rows 0 to `y`.
GPUBUF_ANYWHERE uint64_t bytes_for(const Job &job, int y) {
    const int last = samples_for(job.source, job.axes.y, {y, y}).last;
    uint64_t bytes = 0;
    GPUBUF_ROLLED
    for (int i = 0; i < job.source.plane_count; ++i) {
        const Plane &plane = job.source.planes[i];
        const int row = row_in(plane, last);
        const uint64_t start = greater(offset_of(job.source, plane, row),
                                       offset_of(job.source, plane, greater(row - 1, 0)));
        bytes = greater(bytes, start + plane.row_size);
    }
    return bytes;
}

GPUBUF_ANYWHERE double read_number(const uint8_t *at, int dtype) {
    if (dtype == GPUBUF_DTYPE_FLOAT16) {
        const uint32_t bits = *reinterpret_cast<const uint16_t *>(at);
        const auto small = __builtin_bit_cast(float, (bits & 0x8000) << 16 | (bits & 0x7fff) << 13);
        return (bits & 0x7c00) == 0x7c00 ? __builtin_nan("") : small * 0x1p112F;
    }
    return dtype == GPUBUF_DTYPE_FLOAT32   ? *reinterpret_cast<const float *>(at)
           : dtype == GPUBUF_DTYPE_FLOAT64 ? *reinterpret_cast<const double *>(at)
           : dtype == GPUBUF_DTYPE_INT32
               ? *reinterpret_cast<const int32_t *>(at)
               : static_cast<double>(*reinterpret_cast<const int64_t *>(at));
}

GPUBUF_ANYWHERE Box box_at(const Boxes &boxes, int index) {
    const auto number = [&](int i) __attribute__((always_inline)) {
        return read_number(boxes.data + index * boxes.box_stride + i * boxes.number_stride,
                           boxes.dtype);
    };
    return {number(0), number(1), number(2), number(3)};
}

} // namespace gpubuf::impl::convert
