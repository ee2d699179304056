// SPDX-License-Identifier: MIT
// Streams that share a slot or scratch memory, and kernels that wait for a writer that has paused.
#include <cmath>

#include "stage.hpp"

using namespace gpubuf;
using namespace test;
using namespace std::chrono_literals;

TEST(a_pools_slot_waits_for_each_stream_that_it_is_on) {
    Pool pool{small_frame, 1};
    const Buffer gates{2 * sizeof(uint32_t), {.gpu = 0}};
    const std::array streams{stream_on(0), stream_on(0)};
    {
        Slot slot = pool.acquire();
        assert_ptr_equal(slot.device(), slot.on(streams[0]).data());
        for (size_t i = 0; i < streams.size(); ++i) {
            (void)slot.on(streams[i]);
            app::launch(streams[i], {.gate = gates.device<uint32_t>() + i});
        }
    }
    for (uint32_t &gate : gates.host<uint32_t>().first(2)) {
        assert_false(pool.try_acquire(20ms).has_value());
        __atomic_store_n(&gate, 1, __ATOMIC_RELEASE);
    }
    assert_true(pool.try_acquire(30s).has_value());
}

TEST(a_second_stream_gets_scratch_only_after_the_first_has_finished) {
    const Buffer in{small_frame, {.gpu = 0}}, out{small_frame, {.gpu = 0}};
    auto *first = stream_on(0), *second = stream_on(0);
    Scratch scratch;
    void *block = scratch.get(small_frame, first);
    app::launch(first, {.to = block, .from = in.device(), .size = small_frame, .addend = 1});
    app::launch(first,
                {.to = out.device(), .from = block, .size = small_frame, .delay_ns = 100'000'000});
    app::launch(second, {.to = scratch.get(small_frame, second),
                         .from = in.device(),
                         .size = small_frame,
                         .addend = 2});
    assert_true(app::finish(first) == 0 && app::finish(second) == 0);
    assert_true(all_are(out.host<uint8_t>(), 1));
}

TEST(a_conversion_that_waited_for_a_cut_frame_has_no_older_pixels) {
    const Format format = make_format(fourcc("GREY"), 16, 16);
    const Converter convert{format, 16, 16, {.gpu = 0}};
    const Buffer out{static_cast<size_t>(convert.format().frame_size), {.gpu = 0}};
    auto *stream = stream_on(0);
    Ring ring{format, 2, {.gpu = 0}};
    Reader reader = ring.reader({.gpu = 0, .early = true});
    RingSlot slot = ring.acquire();
    slot.begin();
    slot.advance(16 * 5 + 3);
    Frame frame = reader.next().value();
    convert(frame, convert.array(out.device()), stream);
    slot.abandon();
    assert_true(app::finish(stream) == 0 && !frame.confirm());
    for (size_t i = 0; i < size_t{3} * 256; ++i) {
        assert_int_equal(std::isnan(out.host<float>()[i]), i % 256 >= size_t{16} * 5);
    }
}

TEST(a_destructor_gives_up_on_a_paused_writer) {
    auto *stream = stream_on(0);
    Ring ring = make_ring(2, {.gpu = 0});
    Reader reader = ring.reader({.gpu = 0, .early = true});
    RingSlot slot = ring.acquire();
    slot.begin();
    Frame frame = reader.next().value();
    {
        Scratch scratch;
        (void)frame.upload(scratch, stream);
    }
    assert_error(GPUBUF_ERROR_INCOMPLETE, "paused", [&] { frame.wait(); });
}
