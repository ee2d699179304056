// SPDX-License-Identifier: MIT
// The converter's kernel against its CPU path. tests/binding/test_converter.py judges the colours.
#include <cmath>
#include <random>

#include "base/pixel_formats.hpp"
#include "checks.hpp"
#include "frames.hpp"

using namespace gpubuf;
using namespace test;
using namespace std::chrono_literals;

namespace {

void publish_shade(Ring &ring, uint8_t value) {
    RingSlot slot = ring.acquire();
    std::ranges::fill(slot.host<uint8_t>(), value);
    slot.publish();
}

// In steps of the dtype. The two processors add the same terms in another order.
bool are_close(std::span<const uint8_t> a, std::span<const uint8_t> b, DType dtype) {
    const auto all = [&]<class T>(T, double most) {
        const auto as = [](auto bytes) {
            return std::span{reinterpret_cast<const T *>(bytes.data()), bytes.size() / sizeof(T)};
        };
        return std::ranges::equal(as(a), as(b),
                                  [most](double x, double y) { return std::abs(x - y) <= most; });
    };
    return dtype == DType::uint8     ? all(uint8_t{}, 1)
           : dtype == DType::float16 ? all(uint16_t{}, 1)
                                     : all(float{}, 1e-3);
}

void assert_same_on_both(const Format &format, uint32_t width, uint32_t height,
                         const ConverterOptions &options, gpubuf_stream stream) {
    const Converter convert{format, width, height, options};
    Ring ring{format, 2, {.gpu = 0, .backend = Backend::pages}};
    Reader reader = ring.reader();
    RingSlot slot = ring.acquire();
    std::ranges::generate(slot.host<uint8_t>(),
                          [random = std::minstd_rand{}]() mutable { return random() >> 8; });
    slot.publish();

    const auto size = static_cast<size_t>(convert.format().frame_size);
    const Buffer results{2 * size + 4, {.gpu = 0, .backend = Backend::pages}};
    const auto bytes = results.host<uint8_t>();
    std::ranges::fill(bytes.subspan(size), 0x77);
    Frame frame = reader.next().value();
    convert(frame, convert.array(results.device<uint8_t>(0) + size), stream);
    convert(frame, convert.array(bytes.data()));
    assert_int_equal(app::finish(stream), 0);
    if (!are_close(bytes.first(size), bytes.subspan(size, size), options.dtype) ||
        !all_are(bytes.last(4), 0x77)) {
        fail_msg("%s %ux%u with a pitch of %u to %ux%u", impl::fourcc_name(format.fourcc).c_str(),
                 format.width, format.height, format.planes[0].pitch, width, height);
    }
}

} // namespace

TEST(converting_gives_the_same_on_both_processors) {
    const gpubuf_stream stream = stream_on(0);
    std::mt19937 random{1};
    const auto from = [&](uint32_t low, uint32_t high) {
        return std::uniform_int_distribution{low, high}(random);
    };
    std::ranges::for_each(pixel_formats(), [&](const PixelFormat &row) {
        const impl::PixelLayout pixels{row};
        for (int round = 0; round < 4; ++round) {
            const uint32_t width = from(4, round == 0 ? 9 : 700);
            const uint32_t height = from(3, round == 0 ? 9 : 90);
            const auto pitch =
                static_cast<uint32_t>(pixels.row_size(width)) + from(0, 1) * from(0, 40);
            ConverterOptions options{
                .dtype = std::array{DType::uint8, DType::float16, DType::float32}[from(0, 2)],
                .interleaved = from(0, 1) != 0,
                .letterbox = from(0, 2) == 0,
                .antialias = from(0, 2) != 0,
                .interpolation = static_cast<Interpolation>(from(0, 1)),
                .channels = from(0, 3) == 0 ? 1U : 3U};
            if (options.dtype != DType::uint8) {
                options.mean = {-1.5F, -1.4F, -1.3F};
                options.std = {0.2F, 0.5F, 3};
            }
            if (round == 3) {
                options.crop = {from(0, width - 1), from(0, height - 1), 0, 0};
                options.crop.width = from(1, width - options.crop.x);
                options.crop.height = from(1, height - options.crop.y);
            }
            assert_same_on_both(make_format(pixels.fourcc, width, height, pitch), from(1, 300),
                                from(1, 40), options, stream);
        }
    });
}

TEST(converting_the_longest_sides_stays_inside_shared_memory) {
    const gpubuf_stream stream = stream_on(0);
    for (const uint32_t code : {fourcc("P010"), fourcc("ip3b"), fourcc("AR24")}) {
        assert_same_on_both(make_format(code, 65536, 4), 300, 3, {}, stream);
        assert_same_on_both(make_format(code, 4, 65536), 3, 300, {}, stream);
        assert_same_on_both(make_format(code, 4, 4), 65536, 1, {}, stream);
        assert_same_on_both(make_format(code, 4000, 62), 256, 16, {}, stream);
        assert_same_on_both(make_format(code, 65536, 4), 1, 1,
                            {.interpolation = Interpolation::bicubic}, stream);
        assert_same_on_both(make_format(code, 4000, 62), 256, 2, {.antialias = false}, stream);
    }
}

TEST(converting_keeps_the_slot_and_can_fill_another_ring) {
    const gpubuf_stream stream = stream_on(0);
    Ring camera{make_format(fourcc("GREY"), 16, 16), 2, {.backend = Backend::device}};
    Reader reader = camera.reader();
    const Converter convert{camera.format(), 8, 4, {.dtype = DType::uint8, .gpu = 0}};
    Ring tensors{convert.format(), 2, {.gpu = 0}};
    Reader results = tensors.reader();
    RingSlot exposed = camera.acquire();
    app::launch(stream, {.to = exposed.on(stream).data(),
                         .from = exposed.on(stream).data(),
                         .size = 256,
                         .addend = 99});
    exposed.publish();

    Frame frame = reader.try_next(30s).value();
    RingSlot slot = tensors.acquire();
    assert_error(GPUBUF_ERROR_UNSUPPORTED, "frame is in device memory",
                 [&] { convert(frame, slot); });
    const Gate gate;
    app::launch(stream, {.gate = gate.device()});
    convert(frame, slot, stream);
    frame.release();
    slot.publish();
    assert_false(results.try_next(30ms).has_value());
    assert_int_equal(camera.stats().slots_in_use, 1);
    gate.open();
    const Frame result = results.try_next(30s).value();
    assert_true(all_are(result.bytes<uint8_t>(), 99));
}

// Each stream's conversion reads a copy of its own frame.
TEST(converting_large_frames_on_two_streams_at_once_mixes_nothing_up) {
    const std::array streams{stream_on(0), stream_on(0)};
    Ring ring{make_format(fourcc("GREY"), 640, 480), 4, {.gpu = 0}};
    Reader reader = ring.reader();
    const Converter convert{ring.format(), 4, 4, {.dtype = DType::uint8, .gpu = 0}};
    const Buffer results{size_t{48} * 40, {.gpu = 0}};
    size_t free_after_two = 0;
    size_t free = 0;
    size_t total = 0;
    for (uint8_t value = 0; value < 40; ++value) {
        publish_shade(ring, value);
        convert(reader.next().value(),
                convert.array(results.device<uint8_t>() + ptrdiff_t{48} * value),
                streams[value % 2]);
        if (value % 4 == 3) {
            assert_true(app::finish(streams[0]) == 0 && app::finish(streams[1]) == 0);
            cuda::cuMemGetInfo_v2(value == 3 ? &free_after_two : &free, &total);
        }
    }
    assert_true(free + 640 * 480 >= free_after_two); // the second stream may get its block late
    for (uint8_t value = 0; value < 40; ++value) {
        assert_true(all_are(results.host<uint8_t>().subspan(size_t{48} * value, 48), value));
    }
}

TEST(converting_on_a_second_stream_does_not_take_a_copy_that_is_in_use) {
    require_stand_in(); // a real GPU's memory comes in larger steps
    const std::array streams{stream_on(0), stream_on(0)};
    Ring ring{make_format(fourcc("GREY"), 640, 480), 2, {.gpu = 0}};
    Reader reader = ring.reader();
    const Converter convert{ring.format(), 1, 1, {.gpu = 0}};
    const Buffer out{24, {.gpu = 0}};
    const Gate gate;
    app::launch(streams[0], {.gate = gate.device()});
    std::array<size_t, 3> memory{};
    for (ptrdiff_t i = 0; i < 2; ++i) {
        publish(ring);
        convert(reader.next().value(), convert.array(out.device<float>() + 3 * i), streams[i]);
        cuda::cuMemGetInfo_v2(&memory[i], &memory[2]);
    }
    gate.open();
    assert_true(memory[1] < memory[0]);
}

TEST(converting_a_frame_that_is_copied_in_two_parts_has_both) {
    const gpubuf_stream stream = stream_on(0);
    assert_same_on_both(make_format(fourcc("GREY"), 1024, 1100, 4096), 40, 50, {.letterbox = true},
                        stream);
    assert_same_on_both(make_format(fourcc("NV12"), 200, 800, 4096), 9, 30, {}, stream);
    assert_same_on_both(make_format(fourcc("GREY"), 200, 1100, 4096), 9, 1, {}, stream);
}

TEST(converting_a_large_frame_that_is_short_reads_only_what_is_there) {
    const gpubuf_stream stream = stream_on(0);
    Ring ring{make_format(fourcc("GREY"), 4000, 1000), 2, {.gpu = 0}};
    Reader reader = ring.reader({.keep_damaged = true});
    const Converter convert{ring.format(), 4, 100, {.channels = 1}};
    const Buffer out{400 * sizeof(float), {.gpu = 0}};
    ring.acquire().publish({.bytes_used = 400'000});
    convert(reader.next().value(), convert.array(out.device()), stream);
    assert_int_equal(app::finish(stream), 0);
    for (size_t i = 0; i < 400; ++i) {
        assert_int_equal(std::isnan(out.host<float>()[i]), i / 4 >= 9);
    }
}

TEST(converting_boxes_reads_them_in_stream_order) {
    const gpubuf_stream stream = stream_on(0);
    Ring ring{make_format(fourcc("GREY"), 16, 16), 2};
    Reader reader = ring.reader();
    publish_shade(ring, 50);
    const Converter convert{
        ring.format(), 2, 2, {.dtype = DType::uint8, .fill = {1, 1, 1}, .gpu = 0}};
    const Buffer found{8 * sizeof(float), {.gpu = 0}}, out{24, {.gpu = 0}};
    const Buffer boxes{8 * sizeof(float), {.backend = Backend::device}};
    std::ranges::copy(std::array<float, 8>{1, 2, 3, 4, 16, 0, 5, 5}, found.host<float>().begin());
    app::launch(
        stream,
        {.to = boxes.device(0), .from = found.device(), .size = 32, .delay_ns = 20'000'000});
    convert(reader.next().value(), convert.batch(out.device(), 2),
            Array{{GPUBUF_DTYPE_FLOAT32, 2, {2, 4}}, {}, boxes.device(0)}, stream);
    assert_int_equal(app::finish(stream), 0);
    assert_true(all_are(out.host<uint8_t>().first(12), 50) &&
                all_are(out.host<uint8_t>().subspan(12, 12), 255));
}

TEST(converting_into_memory_of_the_wrong_processor_is_refused) {
    const gpubuf_stream stream = stream_on(0);
    Ring ring{make_format(fourcc("GREY"), 16, 16), 2};
    Reader reader = ring.reader();
    publish(ring);
    Frame frame = reader.next().value();
    const Converter convert{ring.format(), 4, 4};
    std::vector<float> pageable(48);
    const Buffer device{4096, {.backend = Backend::device}};
    assert_error(GPUBUF_ERROR_INVALID, "cannot reach `out`",
                 [&] { convert(frame, convert.array(pageable.data()), stream); });
    assert_error(GPUBUF_ERROR_INVALID, "needs a stream",
                 [&] { convert(frame, convert.array(device.device(0))); });
    assert_error(GPUBUF_ERROR_INVALID, "not aligned",
                 [&] { convert(frame, convert.array(device.device<char>(0) + 1), stream); });
    frame.release();
    assert_error(GPUBUF_ERROR_INVALID, "no longer held",
                 [&] { convert(frame, convert.array(pageable.data())); });
}
