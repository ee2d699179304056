// SPDX-License-Identifier: MIT
// What the C++ types allow and refuse, and the table of pixel formats.
#include <sstream>

#include "frames.hpp"

using namespace gpubuf;
using namespace test;
using namespace std::chrono_literals;

namespace {

template <class F> constexpr int pointers_from = int {
    requires(F f) {
        std::forward<F>(f).host();
    }
}
+ int {
    requires(F f) {
        std::forward<F>(f).bytes();
    }
}
+ int {
    requires(F f) {
        std::forward<F>(f).meta();
    }
}
+ int {
    requires(F f) {
        std::forward<F>(f).on(nullptr);
    }
}
+ int{requires(F f){std::forward<F>(f).progress(nullptr);
} // namespace
}
;

using Next = decltype(std::declval<Reader>().next());
static_assert(pointers_from<Frame &> == 5 && pointers_from<Frame &&> == 0);
static_assert(pointers_from<decltype(*std::declval<Next &>().operator->())> == 5);
static_assert(pointers_from<decltype(*std::declval<Next>().operator->())> == 0);
static_assert(pointers_from<decltype(std::declval<Next>().value())> == 0);

template <class T> bool can_read(const Format &format) try {
    Ring ring{format, 2};
    return ring.acquire().host().plane<T>(0).data != nullptr;
} catch (const Error &error) {
    assert_contains(error.what(), "has elements of");
    return false;
}

} // namespace

TEST(a_slot_has_planes_and_a_plane_has_rows) {
    Ring ring{make_format(fourcc("P010"), 6, 4, 64), 2};
    Reader reader = ring.reader();
    RingSlot slot = ring.acquire();
    assert_int_equal(slot.host().plane_count(), 2);
    slot.host().plane<uint16_t>(1).row(1)[2] = 0x1234;
    assert_int_equal(slot.host<uint16_t>()[(5 * 64) / 2 + 2], 0x1234);
    slot.publish();
    const Frame frame = reader.next().value();
    assert_int_equal(frame.host().plane<uint16_t>(1).row(1)[2], 0x1234);
}

TEST(a_plane_refuses_a_wrong_element_type) {
    const auto picture = [](const char *name) { return make_format(parse_fourcc(name), 16, 2); };
    const auto tensor = [](DType dtype) { return tensor_format({4, 4}, dtype); };
    using Sixteen = std::array<uint32_t, 4>;
    assert_true(can_read<uint16_t>(picture("Y16")) && can_read<std::byte>(picture("Y16")));
    assert_true(can_read<Sixteen>(picture("GREY")) && can_read<uint32_t>(picture("RGBa8")));
    assert_true(can_read<float>(tensor(DType::float32)) && can_read<char>(tensor(DType::float32)));
    assert_true(can_read<int32_t>(tensor(DType::int32)) &&
                can_read<float>(tensor(DType::complex64)));
    assert_false(can_read<uint16_t>(picture("GREY")) || can_read<uint16_t>(picture("YUYV")));
    assert_false(can_read<int16_t>(picture("Y16")) || can_read<float>(picture("RGBa8")));
    assert_false(can_read<float>(tensor(DType::float16)) || can_read<float>(tensor(DType::int32)));
    assert_false(can_read<uint32_t>(tensor(DType::float32)) ||
                 can_read<double>(tensor(DType::complex64)));
}

TEST(a_frames_planes_can_be_shifted_within_it) {
    Format format = make_format(fourcc("GREY"), 8, 2);
    format.frame_size += 4;
    Ring ring{format, 2};
    Reader reader = ring.reader({.keep_damaged = true});
    assert_error(GPUBUF_ERROR_INVALID, "past the frame",
                 [&] { ring.acquire().publish({.plane_shifts = {5}}); });
    for (const uint64_t used : {19, 20}) {
        ring.acquire().publish({.bytes_used = used, .plane_shifts = {4}});
        const Frame frame = reader.next().value();
        assert_true(frame.host().plane(0).data == frame.host().data() + 4);
        assert_int_equal(frame.damaged(), used == 19);
    }
}

TEST(the_longest_duration_of_any_unit_is_for_ever) {
    static_assert(Duration{std::chrono::seconds::max()} == Duration::max() &&
                  Duration{std::chrono::hours::min()} == Duration::min());
    static_assert(Duration{1.5s} == 1500ms && Duration{std::chrono::years{290}} == Duration::max());
    Ring ring{raw_format(small_frame), 2, {}, {.stall_timeout = std::chrono::seconds::max()}};
    Reader reader = ring.reader();
    const std::jthread later{[&ring] {
        std::this_thread::sleep_for(30ms);
        publish(ring);
    }};
    assert_true(reader.try_next(std::chrono::seconds::max()).has_value());
}

TEST(a_frame_can_be_reset_as_any_optional) {
    Ring ring = make_ring();
    Reader reader = ring.reader();
    publish(ring, 3);
    auto frame = reader.next();
    frame = std::optional<Frame>{reader.next()};
    frame = std::nullopt;
    frame = reader.next().value();
    frame = {};
    assert_int_equal(reader.stats().held, 0);
}

TEST(each_pixel_format_is_found_by_each_of_its_names) {
    for (const PixelFormat &pixels : pixel_formats()) {
        assert_ptr_equal(find_pixel_format(parse_fourcc(pixels.v4l2)), &pixels);
        std::istringstream names{pixels.genicam};
        for (std::string name; names >> name;) {
            assert_int_equal(parse_fourcc(name), pixels.fourcc);
        }
    }
    assert_int_equal(parse_fourcc("BayerRG8"), fourcc("RGGB"));
    assert_int_equal(find_pixel_format(&PixelFormat::ros, "16UC1")->fourcc, fourcc("Y16 "));
    assert_int_equal(find_pixel_format(&PixelFormat::y4m, "420")->fourcc, fourcc("YU12"));
    assert_null(find_pixel_format(&PixelFormat::ros, ""));
    assert_null(find_pixel_format(&PixelFormat::ros, "mono8 8UC1"));
    assert_error(GPUBUF_ERROR_INVALID, "no pixel format", [] { parse_fourcc("Mono7"); });
}
