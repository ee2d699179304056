// SPDX-License-Identifier: MIT
#include "arrival.hpp"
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

// For luma of more than 8 bits, in little-endian words with the rows back to back.
void filter_deep(std::span<const uint8_t> rows, const Luma &luma, uint8_t *out) {
    const auto at = [&](int x, int y) {
        const uint8_t *word = &rows[std::clamp(y, 0, luma.height - 1) * luma.row_size() +
                                    std::clamp(x, 0, luma.width - 1) * size_t{2}];
        return word[0] | word[1] << 8;
    };
    for (int y = 0; y < luma.height; ++y) {
        const auto column = [&](int x) { return at(x, y - 1) + 2 * at(x, y) + at(x, y + 1); };
        const auto slope = [&](int x) { return at(x, y + 1) - at(x, y - 1); };
        for (int x = 0; x < luma.width; ++x) {
            const int edge = std::min(std::abs(column(x + 1) - column(x - 1)) +
                                          std::abs(slope(x - 1) + 2 * slope(x) + slope(x + 1)),
                                      (1 << luma.bits) - 1);
            *out++ = static_cast<uint8_t>(edge);
            *out++ = static_cast<uint8_t>(edge >> 8);
        }
    }
}

class CpuFilter final : public Filter {
public:
    explicit CpuFilter(std::optional<int> band_rows) : band_rows_{band_rows} {}

    bool start(gpubuf::Frame &src, const Luma &luma, const gpubuf::Slot &dst) override {
        if (luma.bits > 8) {
            const bool whole = wait_for_arrival(src);
            if (whole) {
                filter_deep(luma.gather(src.host().plane(0), gathered_), luma,
                            dst.host<uint8_t>().data());
            }
            return whole;
        }
        const Plane in = src.host().plane(0);
        const auto out = dst.host<uint8_t>();
        const auto width = static_cast<int>(in.width);
        const auto height = static_cast<int>(in.height);
        const auto row = [&](int y) { return in.row(std::clamp(y, 0, height - 1)) + luma.first; };
        const auto filter = luma.step == 1 ? filter_row<1> : filter_row<2>;
        const auto start = static_cast<uint64_t>(in.data - src.host().data());
        for (int y = 0, arrived = band_rows_ ? 0 : height; y < height; ++y) {
            while (arrived < std::min(y + 2, height)) {
                arrived = std::min(arrived + band_rows_.value_or(height), height);
                const uint64_t last_row = start + uint64_t(arrived - 1) * in.pitch;
                if (!wait_for_arrival(src, last_row + uint64_t{in.width} * luma.step)) {
                    return false;
                }
            }
            filter({row(y - 1), row(y), row(y + 1)}, &out[y * size_t{in.width}], width);
        }
        return true;
    }

    void wait(const gpubuf::Slot & /*dst*/) override {}

private:
    std::optional<int> band_rows_;
    std::vector<uint8_t> gathered_;
};

} // namespace

std::unique_ptr<Filter> make_cpu_filter(std::optional<int> band_rows) {
    return std::make_unique<CpuFilter>(band_rows);
}

} // namespace grab
