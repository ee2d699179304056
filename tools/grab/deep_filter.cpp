// SPDX-License-Identifier: MIT
#include "arrival.hpp"
#include "filter.hpp"

#include <algorithm>
#include <cstdlib>

namespace grab {
namespace {

class DeepFilter final : public Filter {
public:
    [[nodiscard]] int gpu() const noexcept override { return gpubuf::no_gpu; }

    bool start(gpubuf::Frame &src, const Luma &luma, const gpubuf::Slot &dst) override {
        if (!wait_for_arrival(src)) {
            return false;
        }
        const auto rows = luma.gather(src.host().plane(0), gathered_);
        const auto at = [&](int x, int y) {
            const uint8_t *word = &rows[std::clamp(y, 0, luma.height - 1) * luma.row_size() +
                                        std::clamp(x, 0, luma.width - 1) * size_t{2}];
            return word[0] | word[1] << 8;
        };
        uint8_t *out = dst.host<uint8_t>().data();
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
        return true;
    }

    void wait(const gpubuf::Slot & /*dst*/) override {}

private:
    std::vector<uint8_t> gathered_;
};

} // namespace

std::unique_ptr<Filter> make_deep_filter() {
    return std::make_unique<DeepFilter>();
}

} // namespace grab
