// SPDX-License-Identifier: MIT
// Gaps in a GenICam camera's frame numbers.
#include "../../sources/genicam/frame_numbers.hpp"

#include "harness.hpp"

TEST(a_cameras_missing_frames_are_counted_across_a_wrap_and_not_across_a_restart) {
    gpubuf::sources::genicam::FrameNumbers numbers;
    const std::pair<std::optional<uint64_t>, uint64_t> steps[]{
        {65530, 0}, {65533, 2},        {65535, 1}, {1, 0}, {std::nullopt, 0},
        {3, 0},     {std::nullopt, 0}, {7, 2},     {0, 0}, {65534, 65533},
        {2, 2},     {100'000, 99'997}, {1, 0}};
    for (const auto &[number, missing] : steps) {
        assert_int_equal(numbers.missing_before(number), missing);
    }
}
