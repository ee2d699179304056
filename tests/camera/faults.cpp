// SPDX-License-Identifier: MIT
// Frames that are not what they claim to be.
#include <linux/dma-buf.h>

#include "driver.hpp"

using namespace gpubuf;
using namespace test;

namespace {

bool is_damaged(const Frame &frame) {
    return frame.damaged();
}

bool is_sound(const Frame &frame) {
    return !frame.damaged();
}

void use_standard(const std::string &node, v4l2_std_id standard, v4l2_field field) {
    call(node, VIDIOC_S_INPUT, s_video);
    call(node, VIDIOC_S_STD, standard);
    set_pixels(node, [&](v4l2_pix_format &pixels) {
        pixels.pixelformat = V4L2_PIX_FMT_GREY;
        pixels.field = field;
    });
}

} // namespace

TEST(a_short_plane_with_no_error_flag_is_damaged) {
    const std::string node = load_vivid("multiplanar=2");
    after_ioctl = [](int, unsigned request, void *argument) {
        auto *buffer = static_cast<v4l2_buffer *>(argument);
        if (request == VIDIOC_DQBUF) {
            buffer->timestamp = {buffer->sequence % 4, 0}; // the plane to cut, if it has that one
            buffer->m.planes[buffer->timestamp.tv_sec].bytesused -= 1;
        }
    };
    for (const Transport transport : {Transport::dmabuf, Transport::mmap}) {
        const Camera camera{
            node, {.width = 320, .height = 180, .fourcc = fourcc("YM12"), .transport = transport}};
        Reader reader = camera.reader({.keep_damaged = true});
        unsigned seen = 0;
        read_until(reader, [&](const Frame &frame) {
            const int64_t cut = frame.timestamp_ns() / 1'000'000'000;
            assert_int_equal(frame.damaged(), cut != 3);
            return (seen |= 1U << cut) == 15;
        });
    }
}

TEST(frames_with_no_signal_are_damaged_until_it_returns) {
    const std::string node = load_vivid();
    for (const auto &[input, control] :
         {std::pair{hdmi, "dv_timings_signal_mode"}, {s_video, "standard_signal_mode"}}) {
        call(node, VIDIOC_S_INPUT, input);
        std::optional<Camera> camera{std::in_place, node,
                                     CameraOptions{.fourcc = fourcc("GREY"), .slots = 4}};
        Reader reader = camera->reader({.mode = ReadMode::latest, .keep_damaged = true});
        assert_false(reader.next()->damaged());
        camera->set_control(control, 1); // No Signal
        read_until(reader, is_damaged);
        for (int i = 0; i < 8; ++i) {
            assert_true(reader.next()->damaged());
        }

        camera.reset();
        reader = camera.emplace(node, CameraOptions{.slots = 4}).reader({.keep_damaged = true});
        assert_true(reader.next()->damaged());
        camera->set_control(control, 0);
        read_until(reader, is_sound);
    }
}

TEST(a_source_of_another_size_ends_the_stream) {
    const std::string node = load_vivid();
    call(node, VIDIOC_S_INPUT, hdmi);
    Camera camera{node, {.fourcc = fourcc("GREY")}};
    Reader reader = camera.reader();
    camera.set_control("dv_timings_signal_mode", 4); // Selected DV Timings, which start at 640x480
    assert_error(GPUBUF_ERROR_UNSUPPORTED, "sends 640x480p, but it is set to 1280x720p",
                 [&] { read_until(reader, [](const Frame &) { return false; }); });
}

TEST(the_field_order_is_in_the_format) {
    const std::string node = load_vivid();
    const auto order = [&] { return video_of(Camera{node}.format()).field_order; };
    assert_true(order() == FieldOrder::progressive);
    use_standard(node, V4L2_STD_PAL, V4L2_FIELD_INTERLACED);
    assert_true(order() == FieldOrder::top_first);
    use_standard(node, V4L2_STD_NTSC_M, V4L2_FIELD_INTERLACED);
    assert_true(order() == FieldOrder::bottom_first);
    use_standard(node, V4L2_STD_PAL, V4L2_FIELD_SEQ_BT);
    assert_true(order() == FieldOrder::sequential_bottom_first);
}

TEST(alternate_fields_have_their_own_rate_parity_and_losses) {
    const std::string node = load_vivid();
    for (const v4l2_std_id standard : {V4L2_STD_PAL, V4L2_STD_NTSC_M}) {
        use_standard(node, standard, V4L2_FIELD_ALTERNATE);
        Camera camera{node};
        const auto [fields, seconds] = camera.format().frame_rate;
        assert_int_equal((fields + seconds / 2) / seconds, standard == V4L2_STD_PAL ? 50 : 60);

        Reader reader = camera.reader();
        bool bottom = false;
        read_until(reader, [&, last = int64_t{0}](const Frame &frame) mutable {
            bottom = frame.bottom_field();
            // Until two fields in a row have shared a number, the library counts whole frames.
            last = frame.lost_at_source() + frame.lost_to_stall() == 0 ? last + 1 : 0;
            return last == 6;
        });
        camera.set_control("percentage_of_dropped_buffers", 40);
        uint64_t lost = 0;
        read_until(reader, [&](const Frame &frame) {
            const uint64_t missing = frame.lost_at_source() + frame.lost_to_stall();
            assert_int_equal(std::exchange(bottom, frame.bottom_field()) == frame.bottom_field(),
                             missing % 2);
            return (lost += missing) > 20;
        });
        camera.set_control("percentage_of_dropped_buffers", 0);
    }
}

TEST(each_dmabuf_is_synchronized_between_its_dequeue_and_its_queue) {
    const std::string node = load_vivid("multiplanar=2");
    std::atomic<int> dequeued = 0;
    std::atomic<int> queued = 0;
    std::atomic<int> starts = 0;
    std::atomic<int> ends = 0;
    after_ioctl = [&](int, unsigned request, void *argument) {
        dequeued += request == VIDIOC_DQBUF ? 1 : 0;
        if (request == VIDIOC_QBUF) {
            assert_int_equal(ends, 2 * std::max(++queued - 4, 0));
        } else if (request == DMA_BUF_IOCTL_SYNC) {
            const uint64_t flags = static_cast<dma_buf_sync *>(argument)->flags;
            assert_int_equal(flags & DMA_BUF_SYNC_RW, DMA_BUF_SYNC_READ);
            ++((flags & DMA_BUF_SYNC_END) != 0 ? ends : starts);
        }
    };
    {
        const Camera camera{node,
                            {.width = 320, .height = 180, .fourcc = fourcc("NM12"), .slots = 4}};
        Reader reader = camera.reader();
        read_until(reader, [&](const Frame &frame) {
            assert_true(std::cmp_greater_equal(starts.load(), 2 * (frame.sequence() + 1)));
            return frame.sequence() >= 12;
        });
    }
    assert_true(starts == 2 * dequeued && ends >= 16);
}

TEST(odd_sizes_follow_the_drivers_rounding) {
    const std::string node = load_vivid();
    struct Case {
        uint32_t code;
        uint32_t size;
        gpubuf_plane chroma;
    };
    // For 321x181 with a pitch of 321. The last is too small for any picture, so it is bytes.
    for (const Case &one : {Case{fourcc("NV12"), 321 * 181 + 322 * 91, {0, 161, 91, 322, 2, 1}},
                            Case{fourcc("NV12"), 321 * 181 + 321 * 91, {0, 160, 91, 321, 2, 1}},
                            Case{fourcc("NV12"), 321 * 181 + 321 * 90, {0, 160, 90, 321, 2, 1}},
                            Case{fourcc("YU12"), 321 * 181 + 320 * 90, {0, 160, 90, 160, 1, 1}},
                            Case{fourcc("NV12"), 321 * 181, {}}}) {
        after_ioctl = [&one](int, unsigned request, void *argument) {
            if (request == VIDIOC_G_FMT || request == VIDIOC_S_FMT) {
                auto &pixels = static_cast<v4l2_format *>(argument)->fmt.pix;
                pixels.width = pixels.bytesperline = 321;
                pixels.height = 181;
                pixels.sizeimage = one.size;
            }
        };
        const Format format =
            Camera{node,
                   {.width = 320, .height = 180, .fourcc = one.code, .transport = Transport::mmap}}
                .format();
        const gpubuf_plane chroma = format.planes[1];
        assert_true(chroma.width == one.chroma.width && chroma.height == one.chroma.height &&
                    chroma.pitch == one.chroma.pitch);
        if (chroma.width != 0) {
            const Converter accepts{format, 8, 8};
        }
    }
}
