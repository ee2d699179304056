// SPDX-License-Identifier: MIT
// The converter's kernel against its CPU path. tests/binding/test_converter.py judges the colours.
#include <cstring>
#include <random>

#include "base/pixel_formats.hpp"
#include "checks.hpp"
#include "frames.hpp"

using namespace gpubuf;
using namespace test;
using namespace std::chrono_literals;

namespace {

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
    if (std::memcmp(bytes.data(), &bytes[size], size) != 0 || !all_are(bytes.last(4), 0x77)) {
        fail_msg("%s %ux%u with a pitch of %u to %ux%u", impl::fourcc_name(format.fourcc).c_str(),
                 format.width, format.height, format.planes[0].pitch, width, height);
    }
}

} // namespace

TEST(converting_gives_the_same_bits_on_both_processors) {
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
                .letterbox = from(0, 2) == 0};
            if (options.dtype != DType::uint8) {
                options.mean = {0.5F, 0.4F, 0.3F};
                options.std = {0.2F, 3000, 0.00001F};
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

TEST(converting_an_early_frame_waits_for_all_of_it) {
    const gpubuf_stream stream = stream_on(0);
    Ring ring{make_format(fourcc("GREY"), 16, 16), 2, {.gpu = 0}};
    Reader reader = ring.reader({.gpu = 0, .early = true});
    const Converter convert{ring.format(), 4, 4, {.dtype = DType::uint8}};
    const Buffer on_gpu{48, {.gpu = 0}};
    std::array<uint8_t, 48> on_cpu{};
    RingSlot slot = ring.acquire();
    slot.begin();
    Frame frame = reader.next().value();
    convert(frame, convert.array(on_gpu.device(0)), stream);
    const std::jthread writer{[&] {
        std::this_thread::sleep_for(50ms);
        std::ranges::fill(slot.host<uint8_t>(), 7);
        slot.publish();
    }};
    convert(frame, convert.array(on_cpu.data()));
    assert_int_equal(app::finish(stream), 0);
    assert_true(all_are(on_cpu, 7) && all_are(on_gpu.host<uint8_t>(), 7));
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
