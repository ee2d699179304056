// SPDX-License-Identifier: MIT
#include "filter.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>

namespace grab {
namespace {

struct Rows {
    const uint8_t *above;
    const uint8_t *middle;
    const uint8_t *below;
};

// `Step` is the bytes from one pixel's luma to the next.
template <int Step> inline uint8_t edge(Rows rows, int left, int x, int right) {
    const auto column = [&](int i) { return rows.above[i] + 2 * rows.middle[i] + rows.below[i]; };
    const auto slope = [&](int i) { return rows.below[i] - rows.above[i]; };
    // 16 bits hold every step, and fit twice as many pixels in a vector register.
    const auto gx = static_cast<int16_t>(column(right * Step) - column(left * Step));
    const auto gy =
        static_cast<int16_t>(slope(left * Step) + 2 * slope(x * Step) + slope(right * Step));
    const auto sum = static_cast<int16_t>(std::abs(gx) + std::abs(gy));
    return static_cast<uint8_t>(sum < 255 ? sum : 255);
}

template <int Step> void filter_row(Rows rows, uint8_t *out, int width) {
    const int last = width - 1;
    out[0] = edge<Step>(rows, 0, 0, std::min(1, last));
#pragma omp simd
    for (int x = 1; x < last; ++x) {
        out[x] = edge<Step>(rows, x - 1, x, x + 1);
    }
    out[last] = edge<Step>(rows, std::max(last - 1, 0), last, last);
}

class CpuFilter final : public Filter {
public:
    [[nodiscard]] int gpu() const noexcept override { return gpubuf::no_gpu; }

    void start(gpubuf::Frame src, Packing packing, const gpubuf::Slot &dst) override {
        const Plane in = src.host().plane(0);
        const auto out = dst.host<uint8_t>();
        const auto width = static_cast<int>(in.width);
        const auto height = static_cast<int>(in.height);
        const auto row = [&](int y) {
            return in.data + std::clamp(y, 0, height - 1) * size_t{in.pitch} + packing.first;
        };
        const auto filter = packing.step == 1 ? filter_row<1> : filter_row<2>;
        for (int y = 0; y < height; ++y) {
            filter({row(y - 1), row(y), row(y + 1)}, &out[y * size_t{in.width}], width);
        }
    }

    void wait(const gpubuf::Slot & /*dst*/) override {}
};

} // namespace

std::unique_ptr<Filter> make_cpu_filter() {
    return std::make_unique<CpuFilter>();
}

} // namespace grab
