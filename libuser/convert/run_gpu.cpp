// SPDX-License-Identifier: MIT
#include "convert/run.hpp"
#include "convert/tile.hpp"
#include "cuda/kernels.hpp"

#include <algorithm>
#include <span>

namespace gpubuf::impl::convert {
namespace {

constexpr const char *kernel_ptx =
#include "convert/kernel_ptx.inc"
    ;

// Small enough for several blocks on each multiprocessor, so that some load while others compute.
constexpr int shared_budget = 24 << 10;
constexpr int log_widest_tile = 8;
constexpr int tallest_tile = 16;

int64_t whole_chunks(int64_t size) {
    return (size + chunk_size - 1) / chunk_size * chunk_size;
}

// At least the length of any span_of() for `count` output pixels.
int64_t longest_span(const Job &job, const Axis &axis, int count) {
    return ((std::min(count, axis.picture_size) - 1) * axis.step >> 32) +
           (job.kind == Kind::bayer ? 5 : 3);
}

// Gives each plane its place in shared memory, and returns the bytes for all of them.
int64_t place_planes(Job &job) {
    const int64_t columns = longest_span(job, job.x, 1 << job.log_tile_width);
    const int64_t rows = longest_span(job, job.y, job.tile_height);
    int64_t total = 0;
    const std::span channels{job.channels, job.kind == Kind::three_channels ? 3U : 1U};
    for (Channel &channel : channels) {
        if (channel.loads_plane) {
            const int64_t size = (columns / channel.group_pixels + 3) * channel.group_bytes;
            const int64_t pitch = whole_chunks(size + 2 * chunk_size) + channel.pitch % chunk_size;
            channel.shared_offset = static_cast<int>(total);
            channel.shared_pitch = static_cast<int>(pitch);
            total +=
                whole_chunks(((rows >> channel.y_shift) + channel.y_shift) * pitch + chunk_size);
        } else {
            const Channel &first = *std::ranges::find(channels, channel.plane, &Channel::plane);
            channel.shared_offset = first.shared_offset;
            channel.shared_pitch = first.shared_pitch;
        }
    }
    return total;
}

// If output rows share no rows of the frame, a tile is one row high, and the rows between are never
// read. Otherwise it is tall, so that few rows are read by two tiles. Returns the shared bytes.
unsigned choose_tiles(Job &job) {
    const int rows_for_one = job.kind == Kind::bayer || job.channels[1].y_shift != 0 ? 4 : 2;
    job.tile_height = job.y.step >> 32 >= rows_for_one ? 1 : tallest_tile;
    job.log_tile_width = log_widest_tile;
    for (;; --job.log_tile_width) {
        if (const int64_t size = place_planes(job); size <= shared_budget) {
            return static_cast<unsigned>(size);
        }
    }
}

} // namespace

void prepare(const cuda::Context &context) {
    cuda::kernel_in(context, kernel_ptx, kernel_name);
}

void queue(Job job, const cuda::Context &context, cuda::Stream stream) {
    const unsigned shared_size = choose_tiles(job);
    void *parameters[] = {&job};
    cuda::check(
        cuda::api.cuLaunchKernel(cuda::kernel_in(context, kernel_ptx, kernel_name),
                                 tiles_across(job) * ((job.y.size - 1) / job.tile_height + 1), 1, 1,
                                 block_threads, 1, 1, shared_size, stream, parameters, nullptr),
        "cannot launch the converter's kernel");
}

} // namespace gpubuf::impl::convert
