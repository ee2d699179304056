// SPDX-License-Identifier: MIT
// Counting the frames that a GenICam camera has numbered, and that never came.
#pragma once

#include <cstdint>
#include <optional>

namespace gpubuf::sources::genicam {

class FrameNumbers {
public:
    /// A frame that has lost its number is taken to be the next one.
    uint64_t missing_before(std::optional<uint64_t> number) noexcept {
        if (!number) {
            ++unnumbered_;
            return 0;
        }
        // Numbers of 16 bits go on from 1. Any other step back is a camera that has started again.
        constexpr uint64_t highest = 0xffff;
        const uint64_t last = last_.value_or(*number);
        const bool wraps = last <= highest && last > *number + highest / 2;
        const uint64_t step = *number >= last ? *number - last
                              : wraps         ? highest - last + *number
                                              : 0;
        const uint64_t known = 1 + unnumbered_;
        last_ = number;
        unnumbered_ = 0;
        return step > known ? step - known : 0;
    }

private:
    std::optional<uint64_t> last_;
    uint64_t unnumbered_ = 0; // since that one
};

} // namespace gpubuf::sources::genicam
