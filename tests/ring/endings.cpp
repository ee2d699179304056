// SPDX-License-Identifier: MIT
// Writers that fail, frames that end early, and objects that have been released or moved from.
#include "frames.hpp"

using namespace gpubuf;
using namespace test;

TEST(a_ring_or_a_camera_ends_normally_only_by_end) {
    for (const bool ended : {false, true}) {
        std::optional<Reader> of_ring, of_camera;
        {
            Ring ring = make_ring();
            Camera camera{"pattern:8x8"};
            of_ring = ring.reader();
            of_camera = camera.reader();
            publish(ring);
            if (ended) {
                ring.end();
                camera.end();
            }
        }
        expect(*of_ring, 0);
        for (Reader *reader : {&*of_ring, &*of_camera}) {
            if (ended) {
                assert_false(reader->next().has_value());
            } else {
                assert_error(GPUBUF_ERROR_SYSTEM, "call end()", [&] { (void)reader->next(); });
            }
        }
    }
}

TEST(an_empty_frame_has_no_bytes) {
    Ring ring = make_ring();
    Reader reader = ring.reader();
    RingSlot slot = ring.acquire();
    assert_error(GPUBUF_ERROR_INVALID, "empty",
                 [&] { slot.publish({.bytes_used = 1, .empty = true}); });
    slot.publish({.empty = true});
    publish(ring);
    const Frame empty = reader.next().value();
    assert_true(empty.bytes().empty() && !empty.damaged());
    assert_int_equal(expect(reader, 1).bytes_used(), small_frame);
}

TEST(a_picture_that_ends_inside_its_planes_is_damaged) {
    const size_t last_byte = 64 * 11 + 60; // the last row needs no padding
    Ring ring{make_format(fourcc("NV12"), 60, 8, 64), 2};
    Reader reader = ring.reader({.keep_damaged = true});
    for (const size_t used : {size_t{1}, size_t{64} * 8, last_byte - 1, last_byte, size_t{0}}) {
        const bool cut = used < last_byte;
        ring.acquire().publish({.bytes_used = used});
        assert_int_equal(reader.next()->damaged(), cut);
    }
    ring.acquire().publish({.empty = true});
    assert_true(reader.next()->damaged());
}

// NOLINTBEGIN(bugprone-use-after-move)
TEST(a_released_frame_keeps_its_format_and_shows_no_pixels) {
    Ring ring{make_format(fourcc("GREY"), 16, 16), 2};
    std::optional<Reader> reader = ring.reader();
    publish(ring, 2);
    Frame released = expect(*reader, 0), moved = expect(*reader, 1);
    released.release();
    (void)Frame{std::move(moved)};
    reader.reset();

    assert_true(released.format().width == 16 && moved.format().width == 0);
    for (Frame *frame : {&released, &moved}) {
        assert_true(frame->bytes().empty() && frame->host().plane_count() == 0);
        assert_error(GPUBUF_ERROR_INVALID, "no plane", [&] { (void)frame->host().plane(0); });
        assert_error(GPUBUF_ERROR_INVALID, "", [&] { (void)frame->on(nullptr); });
        assert_error(GPUBUF_ERROR_INVALID, "", [&] { frame->release(); });
    }
}

TEST(no_call_on_a_moved_from_object_crashes) {
    const auto refused = [](auto call) { assert_error(GPUBUF_ERROR_INVALID, "", call); };
    Ring ring = make_ring();
    Reader reader = ring.reader();
    RingSlot ring_slot = ring.acquire();
    Pool pool{KiB, 1};
    Slot slot = pool.acquire();
    Buffer buffer{KiB};
    const std::tuple owners{std::move(ring), std::move(reader), std::move(pool), std::move(buffer)};
    const std::tuple slots{std::move(ring_slot), std::move(slot)};

    assert_true(ring.format().frame_size == 0 && reader.format().frame_size == 0);
    for (const BufferView view :
         {ring.buffer(), reader.buffer(), pool.buffer(), BufferView{buffer}}) {
        assert_true(view.host().empty());
        refused([&] { (void)view.info(); });
        refused([&] { (void)view.device(); });
        refused([&] { (void)view.phys_addr(); });
        refused([&] { DmaBuf{view}; });
    }
    refused([&] { (void)ring.acquire(); });
    refused([&] { (void)ring.reader(); });
    refused([&] { (void)ring.slots(); });
    refused([&] { ring.share("ring"); });
    refused([&] { ring.publish(&ring); });
    refused([&] { ring.end(); });
    refused([&] { (void)reader.try_next(); });
    refused([&] { (void)reader.stats(); });
    refused([&] { (void)reader.fd(); });
    refused([&] { reader.stop(); });
    refused([&] { (void)pool.try_acquire(); });
    refused([&] { ring_slot.publish(); });
    refused([&] { slot.release_after(nullptr); });
}
// NOLINTEND(bugprone-use-after-move)
