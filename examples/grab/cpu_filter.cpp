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

inline uint8_t edge(Rows rows, int left, int x, int right) {
    const auto column = [&](int i) { return rows.above[i] + 2 * rows.middle[i] + rows.below[i]; };
    const auto slope = [&](int i) { return rows.below[i] - rows.above[i]; };
    // 16 bits hold every step, and fit twice as many pixels in a vector register.
    const auto gx = static_cast<int16_t>(column(right) - column(left));
    const auto gy = static_cast<int16_t>(slope(left) + 2 * slope(x) + slope(right));
    const auto sum = static_cast<int16_t>(std::abs(gx) + std::abs(gy));
    return static_cast<uint8_t>(sum < 255 ? sum : 255);
}

void filter_row(Rows rows, uint8_t *out, int width) {
    const int last = width - 1;
    out[0] = edge(rows, 0, 0, std::min(1, last));
#pragma omp simd
    for (int x = 1; x < last; ++x) {
        out[x] = edge(rows, x - 1, x, x + 1);
    }
    out[last] = edge(rows, std::max(last - 1, 0), last, last);
}

class CpuFilter final : public Filter {
public:
    [[nodiscard]] int gpu() const noexcept override { return gpubuf::no_gpu; }

    void start(gpubuf::Slot src, const gpubuf::Slot &dst, const Layout &layout) override {
        const auto in = src.host<const uint8_t>();
        const auto out = dst.host<uint8_t>();
        const auto row = [&](int y) {
            return &in[std::clamp(y, 0, layout.height - 1) * layout.src_pitch];
        };
        for (int y = 0; y < layout.height; ++y) {
            filter_row({row(y - 1), row(y), row(y + 1)}, &out[y * layout.dst_pitch], layout.width);
        }
    }

    void wait(const gpubuf::Slot & /*dst*/) override {}
};

} // namespace

std::unique_ptr<Filter> make_cpu_filter() {
    return std::make_unique<CpuFilter>();
}

} // namespace grab
