// SPDX-License-Identifier: MIT
// One block's work. A tile is a rectangle of the output, with a thread for each pixel. The block
// goes through the pixels under it patch by patch: it filters a patch's rows across, and each
// thread then adds those to its pixel. So any scale fits in the same shared memory.
//
// A pixel's terms are always added in the same order, so neither the tiles nor the patches change
// its bits.
#pragma once

#include "convert/patch.hpp"
#include "cuda/wait_words.hpp"

namespace gpubuf::impl::convert {

inline constexpr const char *kernel_name = "gpubuf_convert";
inline constexpr const char *following_kernel_name = "gpubuf_follow";

/// The rows of a patch, times the tile's width.
inline constexpr int most_filtered = 1024;
inline constexpr int log_widest_tile = 7;
inline constexpr int tallest_tile = 8;

struct Tile {
    Span outputs_x;
    Span outputs_y;
    Span columns; // of the frame
    Span rows;
    int patch_width;
    int patch_height;
    uint64_t arrived;
    Taps across[1 << log_widest_tile];
    Taps down[tallest_tile];
};

struct Shared {
    Patch patch;
    float filtered[3][most_filtered];
    Tile tile;

    /// With a box's axes. What a compiler derives from a kernel's parameter it keeps in registers
    /// throughout, and then fewer blocks fit.
    Job job;
};

/// What a thread keeps between barriers.
struct Thread {
    int index;
    uint32_t cancel = 0;
    Rgb sum{};
};

GPUBUF_ANYWHERE int tiles_across(const Job &job) {
    return ((job.axes.x.size - 1) >> job.log_tile_width) + 1;
}

GPUBUF_ANYWHERE int tile_count(const Job &job) {
    return tiles_across(job) * ((job.rows.size() - 1) / job.tile_height + 1);
}

/// Patches are as wide as the tile needs, unless that leaves them too few rows to occupy the
/// threads.
GPUBUF_ANYWHERE void size_patches(Shared &shared, const Job &job) {
    Tile &tile = shared.tile;
    const int lanes = block_threads >> job.log_tile_width;
    const int wanted_rows = lesser(lesser(lanes, 8), tile.rows.size());
    int height = 0;
    GPUBUF_ROLLED
    for (int width = tile.columns.size(); height < wanted_rows; width = (width + 1) / 2) {
        int row_size = 0;
        GPUBUF_ROLLED
        for (int i = 0; i < job.source.plane_count; ++i) {
            row_size += shared.patch.windows[i].shared_pitch =
                shared_pitch_for(job.source.planes[i], width);
        }
        height = patch_room / row_size - patch_margin;
        tile.patch_width = width;
    }
    height =
        lesser(height, lesser(most_filtered >> job.log_tile_width, most_patch_rows - patch_margin));
    tile.patch_height = height > lanes && height < tile.rows.size() ? height & -lanes : height;
    GPUBUF_ROLLED
    for (int i = 0, offset = 0; i < job.source.plane_count; ++i) {
        Window &window = shared.patch.windows[i];
        window.shared_offset = offset;
        window.reciprocal = ((1U << 20) - 1) / (window.shared_pitch / chunk_size) + 1;
        offset += window.shared_pitch * (height + patch_margin);
    }
}

/// Three warps share this, so that it takes less time.
GPUBUF_ANYWHERE void plan_tile(Shared &shared, const Job &job, int index, int thread) {
    Tile &tile = shared.tile;
    const int width = 1 << job.log_tile_width;
    const int row = thread - (1 << log_widest_tile);
    const bool is_last = thread == block_threads - 1;
    if (thread >= width && (row < 0 || row >= job.tile_height) && !is_last) {
        return;
    }
    const int left = index % tiles_across(job) * width;
    const int top = job.rows.first + index / tiles_across(job) * job.tile_height;
    if (!is_last) {
        (row < 0 ? tile.across[thread] : tile.down[row]) = {
            job.filter, row < 0 ? job.axes.x : job.axes.y, row < 0 ? left + thread : top + row};
        return;
    }
    tile.outputs_x = {left, lesser(left + width, job.axes.x.size) - 1};
    tile.outputs_y = {top, lesser(top + job.tile_height - 1, job.rows.last)};
    tile.columns = span_of(job.filter, job.axes.x, tile.outputs_x);
    tile.rows =
        tile.columns.size() > 0 ? span_of(job.filter, job.axes.y, tile.outputs_y) : Span{0, -1};
    tile.arrived = job.progress.limit;
    if (tile.rows.size() > 0) {
        size_patches(shared, job);
    }
}

GPUBUF_ANYWHERE int column_of(const Job &job, const Thread &thread) {
    return thread.index & ((1 << job.log_tile_width) - 1);
}

GPUBUF_ANYWHERE int row_of(const Job &job, const Thread &thread) {
    return thread.index >> job.log_tile_width;
}

GPUBUF_ANYWHERE bool has_pixel(const Tile &tile, const Job &job, const Thread &thread) {
    return column_of(job, thread) < tile.outputs_x.size() &&
           row_of(job, thread) < tile.outputs_y.size();
}

/// The threads of one column of the tile share the patch's rows.
template <Kind kind, bool whole_bytes>
GPUBUF_ANYWHERE void filter_rows(Shared &shared, const Job &job, const Thread &thread, Span columns,
                                 Span rows) {
    const bool starts = columns.first == shared.tile.columns.first;
    const Taps &taps = shared.tile.across[column_of(job, thread)];
    columns = columns.within(taps.span);
    GPUBUF_ROLLED
    for (int place = thread.index; place < rows.size() << job.log_tile_width;
         place += block_threads) {
        Rgb sum{};
        GPUBUF_UNROLLED
        for (int i = 0; i < 3; ++i) {
            sum.values[i] = starts ? 0 : shared.filtered[i][place];
        }
        const int y = rows.first + (place >> job.log_tile_width);
        if (columns.size() > 0) {
            add_taps<kind, whole_bytes>(sum, job, shared.patch, taps, columns, y);
        }
        GPUBUF_UNROLLED
        for (int i = 0; i < 3; ++i) {
            shared.filtered[i][place] = sum.values[i];
        }
    }
}

template <bool whole_bytes>
GPUBUF_ANYWHERE void filter_across(Shared &shared, const Job &job, const Thread &thread,
                                   Span columns, Span rows) {
    if (job.source.kind == Kind::three_channels) {
        filter_rows<Kind::three_channels, whole_bytes>(shared, job, thread, columns, rows);
    } else if (job.source.kind == Kind::bayer) {
        filter_rows<Kind::bayer, whole_bytes>(shared, job, thread, columns, rows);
    } else {
        filter_rows<Kind::grey, whole_bytes>(shared, job, thread, columns, rows);
    }
}

GPUBUF_ANYWHERE void filter_down(Thread &thread, const Job &job, const Shared &shared, Span rows) {
    const int column = column_of(job, thread);
    const Taps &taps = shared.tile.down[row_of(job, thread)];
    const Span own = rows.within(taps.span);
    GPUBUF_ROLLED
    for (int y = own.first; y <= own.last; ++y) {
        const float weight = taps.weight(job.filter, y);
        const int place = ((y - rows.first) << job.log_tile_width) + column;
        GPUBUF_UNROLLED
        for (int i = 0; i < 3; ++i) {
            thread.sum.values[i] =
                multiply_add(weight, shared.filtered[i][place], thread.sum.values[i]);
        }
    }
}

GPUBUF_ANYWHERE void store_pixel(const Job &job, const Tile &tile, const Thread &thread, int box) {
    const Output &out = job.out;
    const int column = column_of(job, thread);
    const int row = row_of(job, thread);
    uint8_t *pixel = out.data + box * out.box_stride + (tile.outputs_y.first + row) * out.y_stride +
                     (tile.outputs_x.first + column) * out.x_stride;
    const Taps &across = tile.across[column];
    const Taps &down = tile.down[row];
    const bool is_missing = tile.arrived < job.source.size && across.span.size() > 0 &&
                            down.span.size() > 0 && bytes_for(job, down.span.last) > tile.arrived;
    const float outside = 1 - (1 - across.outside) * (1 - down.outside);
    Rgb colour{};
    GPUBUF_UNROLLED
    for (int i = 0; i < 3; ++i) {
        colour.values[i] = thread.sum.values[i] * across.scale * down.scale + outside * out.fill[i];
    }
    if (out.channels == 1) {
        colour.values[0] = luma_of(colour.values[0], colour.values[1], colour.values[2]);
    }
    GPUBUF_UNROLLED
    for (int i = 0; i < 3; ++i) {
        if (i < out.channels) {
            store_element(out, pixel + i * out.channel_stride,
                          colour.values[i] * out.gain[i] + out.bias[i], is_missing);
        }
    }
}

/// Waits for the first of these rows, and returns those that can be read then. If no more will
/// come, that is all of them, since their pixels are stored as missing.
template <class Block>
GPUBUF_ANYWHERE Span wait_for_rows(Block &block, Shared &shared, const Job &job, Span rows) {
    block.each([&](Thread & thread) __attribute__((always_inline)) {
        if (thread.index == 0) {
            shared.tile.arrived = block.wait(bytes_for(job, rows.first));
        }
    });
    const int count = block.count([&](const Thread &thread) __attribute__((always_inline)) {
        return thread.index < rows.size() &&
               bytes_for(job, rows.first + thread.index) <= shared.tile.arrived;
    });
    return count == 0 ? rows : Span{rows.first, rows.first + count - 1};
}

/// A Block has each(), which runs a step on every thread and then a barrier, and count(), which
/// does the same for a test. If it follows rows, wait() returns the count of final bytes. The job
/// is in shared memory already.
template <bool follows, class Block>
GPUBUF_ANYWHERE void convert_tile(Block &block, Shared &shared, int index, int box) {
    const Job &job = shared.job;
    const Tile &tile = shared.tile;
    if (!follows && job.boxes.data != nullptr) {
        block.each([&](Thread & thread) __attribute__((always_inline)) {
            if (thread.index == 0) {
                fit(shared.job.axes, box_at(job.boxes, box), job.letterbox);
            }
        });
    }
    block.each([&](Thread & thread) __attribute__((always_inline)) {
        // This read crosses the bus, and nothing waits for it until the first patch is done.
        if (!follows && thread.index == 0 && job.progress.cancel != nullptr) {
            thread.cancel = cuda::cancel_word_for(job.progress.cancel, index);
        }
        thread.sum = {};
        plan_tile(shared, job, index, thread.index);
    });

    GPUBUF_ROLLED
    for (Span rows{0, tile.rows.first - 1}; rows.last < tile.rows.last;) {
        rows = Span{rows.last + 1, rows.last + tile.patch_height}.within(tile.rows);
        if constexpr (follows) {
            rows = wait_for_rows(block, shared, job, rows);
        }
        GPUBUF_ROLLED
        for (Span columns{0, tile.columns.first - 1}; columns.last < tile.columns.last;) {
            columns = Span{columns.last + 1, columns.last + tile.patch_width}.within(tile.columns);
            block.each([&](Thread & thread) __attribute__((always_inline)) {
                if (const int plane = thread.index; plane < job.source.plane_count) {
                    aim(shared.patch.windows[plane], job, job.source.planes[plane], columns, rows);
                }
            });
            block.each([&](Thread & thread) __attribute__((always_inline)) {
                load(shared.patch, job.source, thread.index);
                find_origin(shared.patch, job, rows, thread.index);
            });
            block.each([&](Thread & thread) __attribute__((always_inline)) {
                job.source.samples.packing == Packing::byte
                    ? filter_across<true>(shared, job, thread, columns, rows)
                    : filter_across<false>(shared, job, thread, columns, rows);
            });
        }
        block.each([&](Thread & thread) __attribute__((always_inline)) {
            if (has_pixel(tile, job, thread)) {
                filter_down(thread, job, shared, rows);
            }
            if (thread.cancel != 0) {
                shared.tile.arrived = thread.cancel & ~GPUBUF_PROGRESS_CANCELLED;
            }
        });
    }

    block.each([&](Thread & thread) __attribute__((always_inline)) {
        if (has_pixel(tile, job, thread)) {
            store_pixel(job, tile, thread, box);
        }
    });
}

} // namespace gpubuf::impl::convert
