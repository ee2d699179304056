// SPDX-License-Identifier: MIT
// Counting the frames that a driver has left out.
#pragma once

#include "v4l2/device.hpp"

#include <algorithm>

namespace gpubuf::sources {

class Gaps {
public:
    /// How many are missing before this one. Some drivers start again from 0, which counts as none.
    uint64_t before(const V4l2Device::Capture &capture) noexcept {
        const V4l2Device::Capture last = last_.value_or(capture);
        last_ = capture;
        int64_t step = static_cast<int32_t>(capture.sequence - last.sequence);
        if (step == 0 && capture.bottom_field != last.bottom_field) {
            bottom_is_second_ = capture.bottom_field;
        }
        if (bottom_is_second_) {
            step = 2 * step + int{capture.bottom_field == *bottom_is_second_} -
                   int{last.bottom_field == *bottom_is_second_};
        }
        return std::max<int64_t>(step, 1) - 1;
    }

private:
    std::optional<V4l2Device::Capture> last_;
    std::optional<bool> bottom_is_second_; // known once two fields have shared a number
};

} // namespace gpubuf::sources
