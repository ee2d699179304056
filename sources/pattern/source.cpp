// SPDX-License-Identifier: MIT
// A moving test pattern: a chequerboard that slides diagonally over a still ramp.
#include "common.hpp"

#include <poll.h>

namespace gpubuf::sources {
namespace {

Format pattern_format(const Request &request) {
    std::optional width = request.width != 0 ? request.width : 1920;
    std::optional height = request.height != 0 ? request.height : 1080;
    if (const size_t colon = request.name.find(':'); colon != std::string::npos) {
        const std::string_view size = std::string_view{request.name}.substr(colon + 1);
        const size_t cross = size.find('x');
        width = parse_number(size.substr(0, cross), 1, max_side);
        height = parse_number(cross != size.npos ? size.substr(cross + 1) : "", 1, max_side);
    }
    if (!width || !height || std::max(*width, *height) > max_side) {
        fail(GPUBUF_ERROR_INVALID, "the pattern's size must be WxH, each from 1 to ", max_side);
    }
    Format format = make_format(fourcc("GREY"), *width, *height, request.pitch);
    const auto [frames, seconds] = request.frame_rate;
    format.frame_rate = frames != 0 ? Fraction{frames, std::max(seconds, 1U)} : Fraction{30, 1};
    concat("YUV4MPEG2 W", *width, " H", *height, " Ip A1:1")
        .copy(format.metadata, sizeof format.metadata - 1);
    return with_video(format, {.range = Range::full, .field_order = FieldOrder::progressive});
}

class Pattern final : public Source {
public:
    explicit Pattern(const Request &request)
        : live_{request.frame_rate.numerator != 0},
          band_rows_{request.band_rows}, ring_{ring_for(pattern_format(request), request, live_)} {}

    Ring &ring() override { return ring_; }

    bool produce(int stop_fd) override {
        if (live_ && !wait_for_turn(stop_fd)) {
            return true;
        }
        if (auto slot = live_ ? ring_.try_acquire() : ring_.acquire()) {
            const int64_t stamp = now_ns();
            draw(*slot, stamp);
            slot->publish({.timestamp_ns = stamp, .lost_to_stall = std::exchange(lost_, 0)});
        } else {
            ++lost_;
        }
        ++time_;
        return true;
    }

private:
    // After a delay it does not catch up, since the burst would put every reader behind.
    bool wait_for_turn(int stop_fd) {
        constexpr int64_t second = 1'000'000'000;
        if (const int64_t left = due_ns_ - now_ns(); left > 0) {
            pollfd stop{stop_fd, POLLIN, 0};
            const timespec time{static_cast<time_t>(left / second),
                                static_cast<long>(left % second)};
            ppoll(&stop, 1, &time, nullptr);
            return false;
        }
        const auto [frames, seconds] = ring_.format().frame_rate;
        const int64_t period = second * seconds / frames;
        due_ns_ = std::max(due_ns_ + period, now_ns() + period / 2);
        return true;
    }

    void draw(RingSlot &slot, int64_t stamp) const {
        if (band_rows_ != 0) {
            slot.begin(stamp);
        }
        const Plane<uint8_t> plane = slot.host().plane(0);
        for (unsigned y = 0, width = plane.width, time = time_; y < plane.height; ++y) {
            uint8_t *row = plane.row(y);
#pragma omp simd
            for (unsigned x = 0; x < width; ++x) {
                const unsigned square = ((x + 3 * time) ^ (y + time)) & 64;
                row[x] = static_cast<uint8_t>(2 * square + (x + y) / 8 % 128);
            }
            if (band_rows_ != 0 && (y + 1) % band_rows_ == 0) {
                slot.advance(uint64_t{y + 1} * plane.pitch);
            }
        }
    }

    const bool live_;
    const uint32_t band_rows_;
    Ring ring_;
    unsigned time_ = 0;
    uint64_t lost_ = 0;
    int64_t due_ns_ = now_ns();
};

} // namespace

std::unique_ptr<Source> open_pattern(const Request &request) {
    return std::make_unique<Pattern>(request);
}

} // namespace gpubuf::sources
