// SPDX-License-Identifier: MIT
#include "convert/pixel.hpp"
#include "convert/run.hpp"

namespace gpubuf::impl::convert {
namespace {

// The copy lets the compiler keep the job in registers, which a store through job.out could change.
// With a constant packing it also drops the other packings' branches.
template <bool whole_bytes> void convert_rows(Job job) noexcept {
    if (whole_bytes) {
        job.samples.packing = Packing::byte;
    }
    Rows rows[3];
    for (int i = 0; i < 3; ++i) {
        rows[i] = {job.channels[i].plane, 0, static_cast<ptrdiff_t>(job.channels[i].pitch)};
    }
    for (int y = 0; y < job.y.size; ++y) {
        for (int x = 0; x < job.x.size; ++x) {
            convert_pixel(job, rows, x, y, job.arrived);
        }
    }
}

} // namespace

void run_on_cpu(const Job &job) noexcept {
    job.samples.packing == Packing::byte ? convert_rows<true>(job) : convert_rows<false>(job);
}

} // namespace gpubuf::impl::convert
