// SPDX-License-Identifier: MIT
// One block's work. It copies the part of the frame that its tile needs into shared memory, in
// aligned 16-byte loads, and then makes its pixels from that. So a frame in host memory crosses the
// bus once, in large requests, and rows that no tile needs never do.
#pragma once

#include "convert/pixel.hpp"

namespace gpubuf::impl::convert {

using Chunk = uint32_t __attribute__((vector_size(16), may_alias));
inline constexpr int chunk_size = sizeof(Chunk);

/// Inclusive, and empty if `last` is less than `first`.
struct Span {
    int first;
    int last;
};

/// The frame's columns or rows that `count` output pixels from `start` on are made of.
GPUBUF_ANYWHERE Span span_of(const Job &job, const Axis &axis, int start, int count) {
    const int picture_end = axis.picture_first + axis.picture_size;
    if (start >= picture_end || start + count <= axis.picture_first) {
        return {0, -1};
    }
    const int first = taps_of(axis, clamped(start, axis.picture_first, picture_end)).first;
    const int last = taps_of(axis, lesser(start + count, picture_end) - 1).last;
    return job.kind == Kind::bayer ? Span{inner(axis, first) - 1, inner(axis, last) + 1}
                                   : Span{first, last};
}

/// Copies this thread's share of a channel's plane, and returns where the copy is.
///
/// Each byte keeps its address modulo 16, at any pitch, because the shared pitch is the plane's
/// modulo 16. A load may take up to 15 bytes from either side of a row; those are in the slot too.
GPUBUF_ANYWHERE Rows load_plane(const Job &job, const Channel &channel, Span columns, Span rows,
                                int thread, uint8_t *shared) {
    // The last pixel of an odd width may take its chroma from the group before it.
    const int left = lesser(columns.first,
                            clamped(job.x.frame_size - channel.group_pixels, 0, job.x.frame_size)) /
                     channel.group_pixels * channel.group_bytes;
    const int size =
        lesser((columns.last / channel.group_pixels + 1) * channel.group_bytes, channel.row_size) -
        left;
    const int top = lesser(rows.first >> channel.y_shift, channel.last_y);
    const int height = lesser(rows.last >> channel.y_shift, channel.last_y) - top + 1;

    const auto misalignment = [](const uint8_t *address) __attribute__((always_inline)) {
        return static_cast<int>(reinterpret_cast<uintptr_t>(address) % chunk_size);
    };
    const uint8_t *corner = channel.plane + static_cast<size_t>(top) * channel.pitch + left;
    const int copy = channel.shared_offset + misalignment(corner);
    const int chunks_per_row = (size + 2 * chunk_size - 2) / chunk_size;
    const int chunks = channel.loads_plane ? height * chunks_per_row : 0;
    GPUBUF_ROLLED_ON_GPU
    for (int i = thread; i < chunks; i += block_threads) {
        const int y = i / chunks_per_row;
        const uint8_t *row = corner + static_cast<size_t>(y) * channel.pitch;
        const int x = i % chunks_per_row * chunk_size - misalignment(row);
        if (x < size) {
            *reinterpret_cast<Chunk *>(&shared[copy + y * channel.shared_pitch + x]) =
                *reinterpret_cast<const Chunk *>(row + x);
        }
    }
    return {shared, copy - left - ptrdiff_t{top} * channel.shared_pitch, channel.shared_pitch};
}

struct Tile {
    int left;
    int top;
    Rows rows[3];
};

GPUBUF_ANYWHERE int tiles_across(const Job &job) {
    return ((job.x.size - 1) >> job.log_tile_width) + 1;
}

GPUBUF_ANYWHERE Tile load_tile(const Job &job, int block, int thread, uint8_t *shared) {
    Tile tile{block % tiles_across(job) << job.log_tile_width,
              block / tiles_across(job) * job.tile_height,
              {}};
    const Span columns = span_of(job, job.x, tile.left, 1 << job.log_tile_width);
    const Span rows = span_of(job, job.y, tile.top, job.tile_height);
    GPUBUF_UNROLLED
    for (int i = 0; i < 3; ++i) {
        tile.rows[i].bytes = shared;
        if (columns.last >= 0 && rows.last >= 0 && (i == 0 || job.kind == Kind::three_channels)) {
            tile.rows[i] = load_plane(job, job.channels[i], columns, rows, thread, shared);
        }
    }
    return tile;
}

/// After every thread of the block has finished load_tile().
GPUBUF_ANYWHERE void convert_tile(const Job &job, const Tile &tile, int thread, uint64_t arrived) {
    GPUBUF_ROLLED_ON_GPU
    for (int i = thread; i < job.tile_height << job.log_tile_width; i += block_threads) {
        const int x = tile.left + (i & ((1 << job.log_tile_width) - 1));
        const int y = tile.top + (i >> job.log_tile_width);
        if (x < job.x.size && y < job.y.size) {
            convert_pixel(job, tile.rows, x, y, arrived);
        }
    }
}

} // namespace gpubuf::impl::convert
