// SPDX-License-Identifier: MIT
#include "convert/run.hpp"
#include "convert/tile.hpp"
#include "cuda/kernels.hpp"

#include <algorithm>

namespace gpubuf::impl::convert {
namespace {

constexpr const char *kernel_ptx =
#include "convert/kernel_ptx.inc"
    ;

constexpr const char *following_ptx =
#include "convert/following_ptx.inc"
    ;

constexpr int log_narrowest_tile = 2;

int whole_pixels(int64_t length) {
    return static_cast<int>(length >> 32);
}

// Whether some rows of the frame are in no output row.
bool skips_rows(const Job &job) {
    const bool needs_more = job.source.kind == Kind::bayer || job.source.planes[1].y_shift != 0;
    const int rows_for_one = (job.filter.cubic ? 4 : 2) + (needs_more ? 2 : 0);
    return !job.filter.antialias && whole_pixels(job.axes.y.step) > rows_for_one;
}

// A tile is tall, so that few rows are read for two tiles, unless that would read the rows which
// are skipped. A tile over many pixels is smaller, so that there are enough blocks to fill the GPU.
void choose_tiles(Job &job) {
    if (job.boxes.data != nullptr) { // only the GPU knows their sizes
        job.log_tile_width = 5;
        job.tile_height = tallest_tile;
        return;
    }
    constexpr int64_t most_pixels = 16 << 10;
    constexpr int64_t wide_enough = 128; // pixels in a row, for the bus
    const auto across = [&] {
        return int64_t{whole_pixels(job.axes.x.step) + 1} << job.log_tile_width;
    };
    const auto down = [&] { return int64_t{whole_pixels(job.axes.y.step) + 1} * job.tile_height; };
    job.log_tile_width = skips_rows(job) ? log_widest_tile : 5;
    job.log_tile_width += job.log_tile_width == 5 && across() < wide_enough ? 1 : 0;
    job.tile_height =
        skips_rows(job) ? 1 : std::min(block_threads >> job.log_tile_width, job.rows.size());
    while (across() * down() > most_pixels) {
        if (job.log_tile_width > log_narrowest_tile &&
            (across() > 2 * wide_enough || job.tile_height == 1)) {
            --job.log_tile_width;
        } else if (job.tile_height > 1) {
            job.tile_height /= 2;
        } else {
            break;
        }
    }
}

void launch(CUfunc_st *kernel, Job &job, int blocks, cuda::Stream stream) {
    void *parameters[] = {&job};
    cuda::check(cuda::api.cuLaunchKernel(kernel, blocks, job.boxes.count, 1, block_threads, 1, 1, 0,
                                         stream, parameters, nullptr),
                "cannot launch the converter's kernel");
}

} // namespace

void prepare(const cuda::Context &context) {
    cuda::kernel_in(context, kernel_ptx, kernel_name);
    if (can_follow(context)) {
        cuda::kernel_in(context, following_ptx, following_kernel_name);
    }
}

// Neighbouring tiles read the same pixels, and a GPU does not cache host memory. So a picture that
// is read in place takes about half as long again as its copy does.
bool gains_from_a_copy(const Job &job) noexcept {
    constexpr uint64_t least_bytes = 256 << 10;
    const auto &[x, y] = job.axes;
    return job.boxes.data == nullptr && !skips_rows(job) && job.progress.limit >= least_bytes &&
           job.progress.limit >=
               bytes_for(job, y.frame_size - 1) && // the kernel loads missing rows too

           int64_t{3} * x.crop.size() * y.crop.size() > int64_t{2} * x.frame_size * y.frame_size;
}

// Before compute capability 7.0, a GPU has no acquiring load.
bool can_follow(const cuda::Context &context) {
    return cuda::attribute_of(context.gpu(), cuda::compute_capability_major) >= 7;
}

void queue(Job job, const cuda::Context &context, cuda::Stream stream) {
    choose_tiles(job);
    launch(cuda::kernel_in(context, kernel_ptx, kernel_name), job, tile_count(job), stream);
}

// Two rows of tiles at a time, since their rows of the frame overlap.
void queue_following(Job job, const cuda::Context &context, cuda::Stream stream) {
    constexpr int fewest_blocks = 32;
    constexpr int most_blocks = 128;
    choose_tiles(job);
    const int blocks = std::clamp(2 * tiles_across(job), fewest_blocks, most_blocks);
    launch(cuda::kernel_in(context, following_ptx, following_kernel_name), job,
           std::min(blocks, tile_count(job)), stream);
}

} // namespace gpubuf::impl::convert
