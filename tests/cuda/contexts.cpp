// SPDX-License-Identifier: MIT
// Contexts that the application made, green contexts, and graph captures on other threads.
#include "checks.hpp"
#include "frames.hpp"

using namespace gpubuf;
using namespace test;

namespace {

constexpr uint64_t slow_ns = 100'000'000;

enum class Kind { primary, own, green };

/// Makes a context of this kind current, and returns it.
cuda::RawContext enter(Kind kind, int gpu = 0) {
    app::use_gpu(gpu);
    cuda::RawContext context = current_context();
    if (kind == Kind::own) {
        assert_int_equal(cuda::cuCtxCreate_v2(&context, 0, gpu), 0);
    } else if (kind == Kind::green) {
        constexpr int multiprocessors = 1, with_default_stream = 1;
        alignas(16) std::array<char, 1024> resource{};
        void *description = nullptr, *green = nullptr;
        assert_int_equal(cuda::cuDeviceGetDevResource(gpu, resource.data(), multiprocessors), 0);
        assert_int_equal(cuda::cuDevResourceGenerateDesc(&description, resource.data(), 1), 0);
        assert_int_equal(cuda::cuGreenCtxCreate(&green, description, gpu, with_default_stream), 0);
        assert_int_equal(cuda::cuCtxFromGreenCtx(&context, green), 0);
        assert_int_equal(cuda::cuCtxSetCurrent(context), 0);
    }
    app::launch(nullptr, {}); // loads the kernel, which later could wait for a running one
    assert_int_equal(app::finish(nullptr), 0);
    return context;
}

void for_each_kind(const std::function<void()> &body) {
    for (const Kind kind : {Kind::primary, Kind::own, Kind::green}) {
        in_child([&] {
            enter(kind);
            body();
        });
    }
}

/// A slow kernel that copies `from`, and what it has copied so far.
class SlowCopy {
public:
    void start(const void *from, gpubuf_stream stream) const {
        app::launch(stream, {.to = to_, .from = from, .size = small_frame, .delay_ns = slow_ns});
    }

    [[nodiscard]] bool has(uint64_t seed) const {
        return is_filled(result_.host().first(small_frame), seed);
    }

private:
    Buffer result_{small_frame, {.gpu = 0}};
    void *to_ = result_.device();
};

/// Runs `body` on a thread with no context, while this one captures a graph that must stay valid.
void during_a_capture(gpubuf_stream captured, const std::function<void()> &body) {
    app::begin_capture(captured);
    app::launch(captured, {});
    std::thread{body}.join();
    assert_true(app::end_capture(captured));
}

} // namespace

TEST(an_upload_is_ordered_on_the_stream_of_any_context) {
    for_each_kind([] {
        const SlowCopy first, second;
        Ring ring = make_ring();
        Reader reader = ring.reader({.gpu = 0});
        Scratch scratch;
        uint64_t sequence = 0;
        for (gpubuf_stream stream : {gpubuf_stream{}, app::make_stream()}) {
            publish(ring, 2);
            first.start(expect(reader, sequence).upload(scratch, stream).data(), stream);
            second.start(expect(reader, sequence + 1).upload(scratch, stream).data(), stream);
            assert_int_equal(app::finish(stream), 0);
            assert_true(first.has(sequence) && second.has(sequence + 1));
            sequence += 2;
        }
    });
}

TEST(scratch_outlives_the_context_that_it_grew_in) {
    const SlowCopy copy;
    Scratch scratch;
    auto *const own = enter(Kind::own);
    void *block = scratch.get(small_frame, nullptr);
    assert_int_equal(app::finish(nullptr), 0);
    assert_int_equal(cuda::cuCtxDestroy_v2(own), 0);

    auto *stream = stream_on(0);
    assert_ptr_equal(scratch.get(small_frame, stream), block);
    copy.start(block, stream);
    assert_int_equal(app::finish(stream), 0);
}

TEST(scratch_with_no_memory_pool_serves_green_contexts_and_refuses_others) {
    require_stand_in();
    Scratch scratch{1};
    enter(Kind::green, 1);
    assert_non_null(scratch.get(KiB, nullptr));
    enter(Kind::own, 1);
    for (int again = 0; again < 2; ++again) {
        assert_error(GPUBUF_ERROR_INVALID, "no memory pools",
                     [&] { (void)scratch.get(1, nullptr); });
    }
}

TEST(a_named_gpus_default_stream_is_the_current_contexts) {
    for_each_kind([] {
        const SlowCopy of_frame, of_slot;
        Ring ring = make_ring(2);
        Reader reader = ring.reader({.gpu = 0});
        publish(ring, 2);
        {
            Frame frame = expect(reader, 0);
            of_frame.start(frame.on(nullptr, 0).data(), nullptr);
        }
        publish(ring);

        Pool pool{small_frame, 1, {.gpu = 0}};
        Slot slot = pool.acquire();
        fill(slot.host(), 7);
        of_slot.start(slot.device(), nullptr);
        slot.release_after(nullptr, 0);
        fill(pool.acquire().host(), 8);

        assert_int_equal(app::finish(nullptr), 0);
        assert_true(of_frame.has(0) && of_slot.has(7));
    });
}

TEST(destroying_memory_waits_for_any_context_and_spoils_no_capture) {
    for_each_kind([] {
        auto *busy = app::make_stream();
        auto *captured = app::make_stream();
        const SlowCopy copy;
        const auto assert_waits = [&](auto owner, const void *data, uint64_t seed) {
            copy.start(data, busy);
            during_a_capture(captured, [&] { const auto destroyed = std::move(owner); });
            assert_true(copy.has(seed));
            assert_int_equal(app::finish(busy), 0);
        };

        Buffer buffer{small_frame};
        fill(buffer.host(), 1);
        const void *device = buffer.device();
        assert_waits(std::move(buffer), device, 1);

        Pool pool{small_frame, 1, {.gpu = 0}};
        const SlotView slot = pool.acquire();
        fill(slot.host(), 2);
        assert_waits(std::move(pool), slot.device(), 2);

        Ring ring = make_ring();
        Reader reader = ring.reader();
        Scratch scratch;
        publish(ring);
        const void *block = expect(reader, 0).upload(scratch, busy).data();
        assert_waits(std::move(scratch), block, 0);
    });
}

TEST(a_buffer_waits_for_the_context_of_the_thread_that_destroys_it) {
    app::use_gpu(0);
    const SlowCopy copy;
    std::optional<Buffer> buffer{std::in_place, small_frame};
    fill(buffer->host(), 3);
    const void *device = buffer->device();
    enter(Kind::own);
    copy.start(device, nullptr);
    buffer.reset();
    assert_true(copy.has(3));
}

TEST(a_slot_whose_stream_is_capturing_is_not_reused_under_earlier_work) {
    for_each_kind([] {
        auto *stream = app::make_stream();
        const SlowCopy copy;
        Ring ring = make_ring(2, {.gpu = 0});

        std::optional<Reader> reader = ring.reader();
        publish(ring, 2);
        std::optional<Frame> frame = expect(*reader, 0);
        copy.start(frame->on(stream).data(), stream);
        during_a_capture(stream, [&] { frame.reset(); });
        assert_true(copy.has(0) && reader->stats().held == 0);

        gpubuf_frame held{};
        held.struct_size = sizeof held;
        const void *device = nullptr;
        assert_int_equal(gpubuf_reader_next(reader->handle(), 0, &held), GPUBUF_OK);
        assert_int_equal(gpubuf_reader_tie(reader->handle(), &held, stream, no_gpu, &device), 0);
        copy.start(device, stream);
        during_a_capture(stream, [&] { reader.reset(); });
        assert_true(copy.has(1) && ring.stats().slots_in_use == 0);

        Pool pool{small_frame, 1, {.gpu = 0}};
        std::optional<Slot> slot = pool.acquire();
        fill(slot->host(), 2);
        copy.start(slot->device(), stream);
        during_a_capture(stream, [&] {
            assert_error(GPUBUF_ERROR_INVALID, "graph", [&] { slot->release_after(stream); });
            slot.reset();
        });
        assert_true(copy.has(2) && pool.try_acquire().has_value());
    });
}

TEST(setting_up_spoils_no_capture) {
    auto *captured = stream_on(0);
    auto *stream = app::make_stream();
    during_a_capture(captured, [&] {
        Ring ring = make_ring(2, {.gpu = 0});
        Reader reader = ring.reader({.gpu = 0});
        Scratch scratch;
        publish(ring);
        (void)expect(reader, 0).upload(scratch, stream);
        (void)scratch.get(MiB, stream);
        self_test(Buffer{KiB});
    });
}

TEST(a_small_number_is_no_stream) {
    Pool pool{KiB, 1, {.gpu = 0}};
    Slot slot = pool.acquire();
    assert_error(GPUBUF_ERROR_INVALID, "3 is no stream",
                 [&] { slot.release_after(reinterpret_cast<gpubuf_stream>(3)); });
}

TEST(read_only_registration_follows_the_devices_attributes) {
    require_stand_in();
    const SocketPath path;
    const Ring ring = make_ring();
    ring.share(path);

    setenv("STAND_IN_READ_ONLY", "none", 1);
    assert_int_equal(gpu_info().read_only_registration, 0);
    assert_error(GPUBUF_ERROR_UNSUPPORTED, "read-only", [&] { Reader(path, {.gpu = 0}); });

    setenv("STAND_IN_READ_ONLY", "host-page-tables", 1);
    assert_int_equal(gpu_info().read_only_registration, 1);
    assert_non_null(Reader(path, {.gpu = 0}).buffer().device());
}
