// SPDX-License-Identifier: MIT
// A moving test pattern: a chequerboard that slides diagonally over a still ramp.
#include "source.hpp"

#include <gpubuf/gpubuf.hpp>

namespace grab {
namespace {

class PatternSource final : public Source {
public:
    PatternSource(int width, int height, uint64_t frames)
        : format_{.width = width,
                  .height = height,
                  .rate = Ratio{30, 1},
                  .pixel_aspect = Ratio{1, 1},
                  .interlace = 'p',
                  .range = Range::full},
          frames_{frames} {}

    [[nodiscard]] const Format &format() const noexcept override { return format_; }
    [[nodiscard]] uint32_t fourcc() const noexcept override { return gpubuf::fourcc("GREY"); }

    std::optional<FrameInfo> read(std::span<std::byte> luma, const Bands &bands) override {
        if (next_ == frames_) {
            return std::nullopt;
        }
        const auto time = static_cast<unsigned>(next_++);
        const unsigned width = format_.width;
        const unsigned height = format_.height;
        bands.done(0);
        for (unsigned y = 0; y < height; ++y) {
            std::byte *row = luma.subspan(size_t{y} * width).data();
#pragma omp simd
            for (unsigned x = 0; x < width; ++x) {
                const unsigned square = ((x + 3 * time) ^ (y + time)) & 64;
                const unsigned ramp = (x + y) / 8 % 128;
                row[x] = static_cast<std::byte>(2 * square + ramp);
            }
            if (const size_t bytes = size_t{y + 1} * width;
                bytes % bands.size == 0 || y + 1 == height) {
                bands.done(bytes);
            }
        }
        return FrameInfo{};
    }

private:
    Format format_;
    uint64_t frames_;
    uint64_t next_ = 0;
};

} // namespace

std::unique_ptr<Source> make_pattern_source(int width, int height, uint64_t frames) {
    return std::make_unique<PatternSource>(width, height, frames);
}

} // namespace grab
