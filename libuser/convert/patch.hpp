// SPDX-License-Identifier: MIT
// A patch is a rectangle of the frame that a block copies to shared memory, and filters across. The
// copy is made of aligned 16-byte loads, so a frame in host memory crosses the bus in large
// requests.
#pragma once

#include "convert/colour.hpp"
#include "convert/source.hpp"

namespace gpubuf::impl::convert {

using Chunk = uint32_t __attribute__((vector_size(16), may_alias));
inline constexpr int chunk_size = sizeof(Chunk);
inline constexpr int block_threads = 256;
inline constexpr int chunks_per_thread = 4;
inline constexpr int patch_room = block_threads * chunks_per_thread * chunk_size;

/// A Bayer patch needs one more row or column on each side.
inline constexpr int patch_margin = 2;

/// With that margin.
inline constexpr int most_patch_rows = 64;

/// One plane's part of a patch.
struct Window {
    int shared_offset;
    int shared_pitch;    // whole chunks
    unsigned reciprocal; // 2^20 / those chunks, rounded up, which divides any place in a patch
    int left;            // bytes into each row of the plane
    int size;
    Span rows; // of the plane
};

struct Patch {
    Chunk chunks[patch_room / chunk_size];
    Window windows[3];

    /// For each channel and each of the frame's rows from `top`: where its first byte would be.
    int origins[3][most_patch_rows];
    int top;
};

/// Enough for one row of any patch of this width.
GPUBUF_ANYWHERE int shared_pitch_for(const Plane &plane, int width) {
    const int size = ((width + patch_margin) / plane.group_pixels + 3) * plane.group_bytes;
    return (size + 2 * chunk_size - 2) & -chunk_size;
}

/// All but its place in shared memory.
GPUBUF_ANYWHERE void aim(Window &window, const Job &job, const Plane &plane, Span columns,
                         Span rows) {
    columns = samples_for(job.source, job.axes.x, columns);
    rows = samples_for(job.source, job.axes.y, rows);
    // The last pixel of an odd width may take its chroma from the group before it.
    const int first = lesser(columns.first, greater(job.axes.x.frame_size - plane.group_pixels, 0));
    window.left = first / plane.group_pixels * plane.group_bytes;
    window.size =
        lesser((columns.last / plane.group_pixels + 1) * plane.group_bytes, plane.row_size) -
        window.left;
    window.rows = {row_in(plane, rows.first), row_in(plane, rows.last)};
}

GPUBUF_ANYWHERE const uint8_t *start_of(const Source &source, const Plane &plane,
                                        const Window &window, int row) {
    return source.bytes + offset_of(source, plane, row) + window.left;
}

GPUBUF_ANYWHERE int misalignment(const uint8_t *address) {
    return static_cast<int>(reinterpret_cast<uintptr_t>(address) % chunk_size);
}

/// Sets this thread's entry, if it has one.
GPUBUF_ANYWHERE void find_origin(Patch &patch, const Job &job, Span rows, int thread) {
    const Source &source = job.source;
    rows = samples_for(source, job.axes.y, rows);
    const int channel = thread / most_patch_rows;
    const int place = thread % most_patch_rows;
    if (place < rows.size() && channel < (source.kind == Kind::three_channels ? 3 : 1)) {
        const Plane &plane = source.planes[source.channels[channel].plane];
        const Window &window = patch.windows[source.channels[channel].plane];
        const int row = row_in(plane, rows.first + place);
        patch.origins[channel][place] =
            window.shared_offset + (row - window.rows.first) * window.shared_pitch +
            misalignment(start_of(source, plane, window, row)) - window.left;
    }
    if (thread == 0) {
        patch.top = rows.first;
    }
}

/// Copies this thread's share, with all of its loads from a plane in flight at once. A load may
/// take up to 15 bytes from either side of a row, which are in the same page.
GPUBUF_ANYWHERE void load(Patch &patch, const Source &source, int thread) {
    GPUBUF_ROLLED
    for (int index = 0; index < source.plane_count; ++index) {
        const Plane plane = source.planes[index];
        const Window window = patch.windows[index];
        const unsigned row_chunks = window.shared_pitch / chunk_size;
        const unsigned count = window.rows.size() * row_chunks;
        Chunk loaded[chunks_per_thread]{};
        GPUBUF_UNROLLED
        for (int i = 0; i < chunks_per_thread; ++i) {
            if (const unsigned place = thread + i * block_threads; place < count) {
                const unsigned row = place * window.reciprocal >> 20;
                const uint8_t *start =
                    start_of(source, plane, window, window.rows.first + static_cast<int>(row));
                const int x =
                    static_cast<int>(place - row * row_chunks) * chunk_size - misalignment(start);
                if (x < window.size) {
                    loaded[i] = *reinterpret_cast<const Chunk *>(start + x);
                }
            }
        }
        GPUBUF_UNROLLED
        for (int i = 0; i < chunks_per_thread; ++i) {
            if (const unsigned place = thread + i * block_threads; place < count) {
                patch.chunks[window.shared_offset / chunk_size + place] = loaded[i];
            }
        }
    }
}

/// Gives the colours of one row of a patch, from left to right.
template <Kind kind, bool whole_bytes> class PatchRow {
public:
    static constexpr int channels = kind == Kind::grey ? 1 : 3;

    GPUBUF_ANYWHERE PatchRow(const Job &job, const Patch &patch, int y, int first_x)
        : job_{job}, bytes_{reinterpret_cast<const uint8_t *>(patch.chunks)} {
        const Source &source = job.source;
        y = kind == Kind::bayer ? inner(job.axes.y, y) : y;
        GPUBUF_UNROLLED
        for (int i = 0; i < channels; ++i) {
            origins_[i] = kind == Kind::bayer ? patch.origins[0][y - 1 + i - patch.top]
                                              : patch.origins[i][y - patch.top];
        }
        if constexpr (kind == Kind::bayer) {
            red_row_ = (y & 1) == source.red_y;
            x_ = inner(job.axes.x, first_x) - 3;
            slide();
            slide();
        }
    }

    GPUBUF_ANYWHERE Rgb colour_at(int x) {
        const Colour(&colours)[3] = job_.colours;
        if constexpr (kind == Kind::grey) {
            return {{colour_of(colours[0], 0, read(0, x))}};
        } else if constexpr (kind == Kind::bayer) {
            const Rgb in = demosaic(inner(job_.axes.x, x));
            return {{colour_of(colours[0], 0, in.values[0]), colour_of(colours[1], 1, in.values[1]),
                     colour_of(colours[2], 2, in.values[2])}};
        } else {
            const int chroma_x = lesser(x >> job_.source.chroma_shift, job_.source.last_chroma);
            const float first = sample(0, x);
            const float second = sample(1, chroma_x);
            const float third = sample(2, chroma_x);
            return {{colour_of(colours[0], first, second, third),
                     colour_of(colours[1], first, second, third),
                     colour_of(colours[2], first, second, third)}};
        }
    }

private:
    [[nodiscard]] GPUBUF_ANYWHERE float read(int row, int index) const {
        return static_cast<float>(whole_bytes
                                      ? bytes_[origins_[row] + index]
                                      : job_.source.samples.read(bytes_, origins_[row], index));
    }

    [[nodiscard]] GPUBUF_ANYWHERE float sample(int index, int column) const {
        const Channel &channel = job_.source.channels[index];
        return read(index, channel.first + column * channel.step);
    }

    GPUBUF_ANYWHERE void slide() {
        ++x_;
        own_ = {{own_.values[1], own_.values[2], read(1, x_ + 1)}};
        others_ = {{others_.values[1], others_.values[2], read(0, x_ + 1) + read(2, x_ + 1)}};
    }

    // Each missing colour is the mean of the neighbours that have it. One of red and blue is in
    // this row, and the other in the rows beside it.
    GPUBUF_ANYWHERE Rgb demosaic(int x) {
        if (x != x_) {
            slide();
        }
        const float own = own_.values[1];
        const float beside = own_.values[0] + own_.values[2];
        const float vertical = others_.values[1];
        const float diagonal = others_.values[0] + others_.values[2];
        const bool is_green = red_row_ != ((x & 1) == job_.source.red_x);
        const float green = is_green ? own : (beside + vertical) / 4;
        const float of_this_row = is_green ? beside / 2 : own;
        const float of_other_rows = is_green ? vertical / 2 : diagonal / 4;
        return {{red_row_ ? of_this_row : of_other_rows, green,
                 red_row_ ? of_other_rows : of_this_row}};
    }

    const Job &job_;
    const uint8_t *bytes_;
    int origins_[3]{}; // of each channel's row, or of a Bayer row and its neighbours

    bool red_row_ = false;
    int x_ = 0;
    Rgb own_{};    // this row's samples from x_ - 1 to x_ + 1
    Rgb others_{}; // the sums of those above and below them
};

/// Adds the weighted colours of `columns` in the frame's row `y`, which the patch has.
///
/// Bytes are so quick to read that the loop's own work counts, so it takes several at a time.
template <Kind kind, bool whole_bytes>
GPUBUF_ANYWHERE void add_taps(Rgb &sum, const Job &job, const Patch &patch, const Taps &taps,
                              Span columns, int y) {
    constexpr int batch = whole_bytes ? 4 : 1;
    PatchRow<kind, whole_bytes> row{job, patch, y, columns.first};
    GPUBUF_ROLLED
    for (int x = columns.first; x <= columns.last; x += batch) {
        Rgb colours[batch];
        float weights[batch];
        GPUBUF_UNROLLED
        for (int tap = 0; tap < batch; ++tap) {
            colours[tap] = row.colour_at(lesser(x + tap, columns.last));
        }
        if (job.curve.exponent != 1) {
            GPUBUF_UNROLLED
            for (int i = 0; i < batch * row.channels; ++i) {
                float &value = colours[i / row.channels].values[i % row.channels];
                value = curved(job.curve, value);
            }
        }
        taps.weights_from(job.filter, x, weights);
        GPUBUF_UNROLLED
        for (int i = 0; i < batch * row.channels; ++i) {
            const int tap = i / row.channels;
            float &total = sum.values[i % row.channels];
            total = multiply_add(x + tap <= columns.last ? weights[tap] : 0,
                                 colours[tap].values[i % row.channels], total);
        }
    }
    if (kind == Kind::grey) {
        sum.values[1] = sum.values[2] = sum.values[0];
    }
}

} // namespace gpubuf::impl::convert
