// SPDX-License-Identifier: MIT
// Converting and uploading frames while they arrive.
#include <cmath>
#include <random>

#include "base/pixel_formats.hpp"
#include "stage.hpp"

using namespace gpubuf;
using namespace test;
using namespace std::chrono_literals;

namespace {

constexpr std::array spins{0ms, 1ms};

std::vector<uint8_t> noise_for(const Format &format, unsigned seed) {
    std::vector<uint8_t> bytes(static_cast<size_t>(format.frame_size));
    std::ranges::generate(bytes,
                          [random = std::minstd_rand{seed}]() mutable { return random() >> 8; });
    return bytes;
}

// A converter, and memory for two of its outputs.
struct Tensors {
    Tensors(const Format &format, uint32_t width, uint32_t height, ConverterOptions options = {})
        : convert{format, width, height, (options.gpu = 0, options)} {}

    [[nodiscard]] Array on_gpu(size_t index) const {
        return convert.array(memory.device<float>() + index * count);
    }

    [[nodiscard]] std::span<float> operator[](size_t index) const {
        return memory.host<float>().subspan(index * count, count);
    }

    Converter convert;
    size_t count = static_cast<size_t>(convert.format().frame_size) / sizeof(float);
    Buffer memory{2 * count * sizeof(float), {.gpu = 0}};
};

void write_in_bands(RingSlot slot, std::span<const uint8_t> bytes, size_t band) {
    const auto pause = 3000us * band / bytes.size();
    for (size_t done = 0; done < bytes.size(); done += band) {
        for (const auto end = std::chrono::steady_clock::now() + pause;
             std::chrono::steady_clock::now() < end;) {
        }
        const auto part = bytes.subspan(done, std::min(band, bytes.size() - done));
        std::ranges::copy(part, slot.host<uint8_t>().begin() + static_cast<ptrdiff_t>(done));
        slot.advance(done + part.size());
    }
    slot.publish();
}

template <class Condition> void require_soon(Condition condition) {
    for (const auto end = std::chrono::steady_clock::now() + 30s; !condition();) {
        assert_true(std::chrono::steady_clock::now() < end);
        std::this_thread::sleep_for(1ms);
    }
}

} // namespace

// The pitches are odd, so bands end inside cache lines, and each frame has other bytes than the
// last.
TEST(a_following_conversion_gives_the_bits_of_the_whole_frame_for_any_band) {
    const gpubuf_stream stream = stream_on(0);
    std::mt19937 random{1};
    const auto from = [&](uint32_t low, uint32_t high) {
        return std::uniform_int_distribution{low, high}(random);
    };
    for (const char *name : {"YUYV", "NV12", "pRCC", "GREY", "YU12", "RGB3"}) {
        const uint32_t width = from(500, 700);
        const auto row = static_cast<uint32_t>(
            impl::pixel_layout_of(parse_fourcc(name)).value().row_size(width));
        Format format =
            make_format(parse_fourcc(name), width, from(400, 500), row + 2 * from(0, 9));
        format.video.field_order = name[0] == 'R' ? GPUBUF_FIELDS_SEQUENTIAL_TOP_FIRST : 0;
        Ring ring{format, 2, {.gpu = 0}};
        for (const auto spin : spins) {
            Reader reader = ring.reader({.gpu = 0, .spin = spin, .early = true});
            for (const size_t band :
                 {size_t{333}, size_t{row} * from(1, 16), size_t{from(50'000, 900'000)}}) {
                const Tensors tensors{format,
                                      from(8, 90),
                                      from(8, 90),
                                      {.letterbox = from(0, 1) != 0,
                                       .crop = from(0, 2) == 0 ? Rect{30, 50, 400, 300} : Rect{},
                                       .antialias = from(0, 3) != 0,
                                       .interpolation = static_cast<Interpolation>(from(0, 1))}};
                const auto bytes = noise_for(format, from(1, 1000));
                RingSlot slot = ring.acquire();
                slot.begin();
                Frame frame = reader.next().value();
                tensors.convert(frame, tensors.on_gpu(0), stream);
                write_in_bands(std::move(slot), bytes, band);
                assert_true(frame.confirm());
                tensors.convert(frame, tensors.on_gpu(1), stream);
                assert_int_equal(app::finish(stream), 0);
                assert_true(std::ranges::equal(tensors[0], tensors[1]));
            }
        }
    }
}

// GPU 1 of the stand-in has no kernel that waits, so its reader's spin takes a third way.
TEST(a_following_conversion_makes_the_first_rows_before_the_last_have_come) {
    for (int gpu = 0; gpu < std::min(gpu_count(), 2); ++gpu) {
        const gpubuf_stream stream = stream_on(gpu);
        Ring ring{make_format(fourcc("GREY"), 1000, 1000), 2, {.gpu = gpu}};
        const Converter convert{
            ring.format(), 10, 100, {.dtype = DType::uint8, .gpu = gpu, .channels = 1}};
        const Buffer on_gpu{1000, {.gpu = gpu}};
        const auto result = on_gpu.host<uint8_t>().first(1000);
        for (uint8_t value = 1; const auto spin : spins) {
            Reader reader = ring.reader({.gpu = gpu, .spin = spin, .early = true});
            RingSlot slot = ring.acquire();
            slot.begin();
            convert(reader.next().value(), convert.array(on_gpu.device(gpu)), stream);
            std::ranges::fill(slot.host<uint8_t>().first(900'000), ++value);
            slot.advance(900'000);
            require_soon([&] { return __atomic_load_n(&result[700], __ATOMIC_RELAXED) == value; });
            std::ranges::fill(slot.host<uint8_t>().subspan(900'000), value);
            slot.advance(1'000'000);
            assert_int_equal(app::finish(stream), 0); // with no publish
            assert_true(all_are(result, value));
        }
    }
}

TEST(a_following_upload_has_every_byte) {
    const gpubuf_stream stream = stream_on(0);
    Scratch scratch;
    for (const size_t size : {size_t{100}, size_t{3'000'001}}) {
        Ring ring{raw_format(size), 2, {.gpu = 0}};
        const Buffer copy{size, {.gpu = 0}};
        for (unsigned seed = 0; const auto spin : spins) {
            Reader reader = ring.reader({.gpu = 0, .spin = spin, .early = true});
            const auto bytes = noise_for(ring.format(), ++seed);
            RingSlot slot = ring.acquire();
            slot.begin();
            app::launch(stream, {.to = copy.device(),
                                 .from = reader.next().value().upload(scratch, stream).data(),
                                 .size = size});
            write_in_bands(std::move(slot), bytes, 7777);
            assert_int_equal(app::finish(stream), 0);
            assert_true(std::ranges::equal(bytes, copy.host<uint8_t>().first(size)));
        }
    }
}

TEST(a_following_conversion_of_killed_writers_has_their_rows_and_nothing_else) {
    const SocketPath path;
    const gpubuf_stream stream = stream_on(0);
    const Format format = make_format(fourcc("YUYV"), 500, 400);
    const Tensors tensors{format, 40, 50};
    auto bytes = noise_for(format, 1);
    const Buffer whole{bytes.size(), {.gpu = 0}};
    std::ranges::copy(bytes, whole.host<uint8_t>().begin());
    tensors.convert(Array{{GPUBUF_DTYPE_UINT8, 1, {bytes.size()}}, {}, whole.host().data()},
                    tensors.on_gpu(1), stream);
    Ring output{tensors.convert.format(), 2, {.gpu = 0}};
    Reader results = output.reader({.keep_damaged = true});

    for (size_t kill = 0; kill < 20; ++kill) {
        const size_t rows = 21 * kill;
        const SharedCount shared;
        const Child writer{[&] {
            Ring ring{format, 2};
            ring.share(path);
            ++*shared;
            wait_for_readers(ring, 1);
            RingSlot slot = ring.acquire();
            slot.begin();
            shared.wait_for(2);
            std::ranges::copy_n(bytes.begin(), static_cast<ptrdiff_t>(1000 * rows),
                                slot.host<uint8_t>().begin());
            slot.advance(1000 * rows);
            for (++*shared;; pause()) {
            }
        }};
        shared.wait_for(1);
        Reader reader{path, {.gpu = 0, .spin = spins[kill % 2], .early = true}};
        Frame frame = reader.try_next(30s).value();
        RingSlot slot = output.acquire();
        tensors.convert(frame, slot, stream);
        slot.publish({.like = frame});
        ++*shared;
        shared.wait_for(3);
        writer.kill();

        const Frame result = results.try_next(30s).value();
        assert_true(result.damaged() && !frame.confirm());
        for (size_t i = 0; i < tensors.count; ++i) {
            const size_t needed = std::min<size_t>(i / 40 % 50 * 8 + 12, 400);
            const float got = result.bytes<float>()[i];
            assert_true(needed <= rows ? got == tensors[1][i] : std::isnan(got));
        }
    }
}

TEST(a_following_conversion_of_boxes_waits_for_the_whole_picture) {
    const gpubuf_stream stream = stream_on(0);
    Ring ring{make_format(fourcc("GREY"), 16, 16), 2, {.gpu = 0}};
    Reader reader = ring.reader({.gpu = 0, .early = true});
    const Converter convert{ring.format(), 4, 4, {.dtype = DType::uint8, .gpu = 0}};
    const Buffer on_gpu{48, {.gpu = 0}};
    std::array<uint8_t, 48> on_cpu{};
    std::array<float, 4> box{2, 2, 9, 14};
    const Array boxes{{GPUBUF_DTYPE_FLOAT32, 2, {1, 4}}, {}, box.data()};
    RingSlot slot = ring.acquire();
    slot.begin();
    Frame frame = reader.next().value();
    convert(frame, convert.batch(on_gpu.device(0), 1), boxes, stream);
    const std::jthread writer{[&] {
        std::this_thread::sleep_for(50ms);
        std::ranges::fill(slot.host<uint8_t>(), 7);
        slot.publish();
    }};
    convert(frame, convert.batch(on_cpu.data(), 1), boxes);
    assert_int_equal(app::finish(stream), 0);
    assert_true(all_are(on_cpu, 7) && all_are(on_gpu.host<uint8_t>(), 7));
}
