// SPDX-License-Identifier: MIT
// A ring's frames on the GPU: in place, uploaded, and in several processes.
#include <new>

#include <dlfcn.h>

#include "checks.hpp"
#include "frames.hpp"

using namespace gpubuf;
using namespace test;
using namespace std::chrono_literals;

namespace {

constexpr size_t frame_size = 64 * KiB;
constexpr uint64_t frame_count = 40;

std::atomic<const void *> counted_library; // its base address
std::atomic<uint64_t> allocations;

// The driver allocates as it pleases, so only the library's own calls are counted.
void count_allocation(const void *return_address) {
    Dl_info caller{};
    if (counted_library != nullptr && dladdr(return_address, &caller) != 0 &&
        caller.dli_fbase == counted_library) {
        ++allocations;
    }
}

// Queues a slow copy of each frame into its own part of a buffer, and lets go of the frame at once.
void process_all(Reader reader, uint64_t delay_ns) {
    const Buffer results{frame_count * frame_size, {.gpu = 0}};
    auto *stream = stream_on(0);
    while (auto frame = reader.next()) {
        app::launch(stream, {.to = results.device<uint8_t>() + frame->sequence() * frame_size,
                             .from = frame->on(stream).data(),
                             .size = frame_size,
                             .delay_ns = delay_ns});
    }
    assert_int_equal(app::finish(stream), 0);
    for (uint64_t sequence = 0; sequence < frame_count; ++sequence) {
        assert_true(is_filled(results.host().subspan(sequence * frame_size, frame_size), sequence));
    }
}

} // namespace

// The library has its own operator new, except under a sanitizer, which has its own malloc.
#if !defined(UNDER_ADDRESS_SANITIZER) && !defined(UNDER_THREAD_SANITIZER)
extern "C" void *__libc_malloc(size_t size);

extern "C" void *malloc(size_t size) noexcept {
    count_allocation(__builtin_return_address(0));
    return __libc_malloc(size);
}
#endif

void *operator new(size_t size) {
    count_allocation(__builtin_return_address(0));
    void *memory = std::malloc(std::max<size_t>(size, 1));
    return memory != nullptr ? memory : throw std::bad_alloc{};
}

[[gnu::noinline]] void operator delete(void *memory) noexcept {
    std::free(memory);
}

[[gnu::noinline]] void operator delete(void *memory, size_t /*size*/) noexcept {
    std::free(memory);
}

TEST(two_processes_get_right_results_while_a_third_is_killed_mid_kernel) {
    const SocketPath path;
    const SharedCount launched;
    Ring ring{raw_format(frame_size), 4}; // no CUDA in this process, so that it can fork
    ring.share(path);
    const std::array survivors{Child{[&] {
                                   process_all(Reader{path, {.gpu = 0}}, 5'000'000);
                               }},
                               Child{[&] { process_all(Reader{path}, 11'000'000); }}};
    const Child victim{[&] {
        Reader reader{path, {.gpu = 0}};
        const Buffer result{frame_size, {.gpu = 0}};
        auto *stream = stream_on(0);
        while (auto frame = reader.next()) {
            app::launch(stream, {.to = result.device(),
                                 .from = frame->on(stream).data(),
                                 .size = frame_size,
                                 .delay_ns = 5'000'000'000});
            ++*launched;
        }
    }};
    wait_for_readers(ring, 3);
    publish(ring, 4);
    launched.wait_for(4);
    assert_false(ring.try_acquire(200ms).has_value());

    victim.kill();
    publish(ring, frame_count - 4);
    ring.end();
    std::ranges::for_each(survivors, &Child::assert_succeeds);
}

TEST(a_slot_comes_back_although_its_reader_makes_no_further_call) {
    const SocketPath path;
    const SharedCount step;
    Ring ring = make_ring(2);
    ring.share(path);
    const Child child{[&] {
        const Gate gate;
        Reader reader{path};
        auto *stream = stream_on(0);
        app::launch(stream, {.gate = gate.device()});
        if (auto frame = reader.next()) {
            (void)frame->on(stream);
        }
        ++*step;
        step.wait_for(2);
        gate.open();
        pause();
    }};
    wait_for_readers(ring, 1);
    publish(ring, 2);
    step.wait_for(1);
    assert_false(ring.try_acquire(50ms).has_value());
    ++*step;
    assert_true(ring.try_acquire(10s).has_value());
    child.kill();
}

TEST(a_frame_waits_for_each_of_its_streams) {
    const std::array<Gate, 2> gates;
    const std::array streams{stream_on(0), stream_on(gpu_count() - 1), stream_on(0), stream_on(0)};
    Ring ring = make_ring(2);
    Reader reader = ring.reader();
    publish(ring, 2);
    {
        Frame frame = expect(reader, 0);
        for (int again = 0; again < 3; ++again) {
            std::ranges::for_each(streams, [&](auto *stream) { (void)frame.on(stream); });
        }
        assert_error(GPUBUF_ERROR_LIMIT, "4 streams", [&] { (void)frame.on(nullptr); });
        app::launch(streams[0], {.gate = gates[0].device()});
        app::use_gpu(gpu_count() - 1);
        app::launch(streams[1], {.gate = gates[1].device(gpu_count() - 1)});
    }
    for (const Gate &gate : gates) {
        assert_false(ring.try_acquire(30ms).has_value());
        gate.open();
    }
    assert_true(ring.try_acquire(10s).has_value());
}

TEST(a_frame_stays_held_while_its_stream_is_being_captured) {
    auto *stream = stream_on(0);
    Ring ring = make_ring(2);
    Reader reader = ring.reader();
    publish(ring, 2);
    Frame frame = expect(reader, 0);
    (void)frame.on(stream);
    app::begin_capture(stream);
    assert_error(GPUBUF_ERROR_INVALID, "graph", [&] { frame.release(); });
    assert_false(ring.try_acquire(10ms).has_value());
    assert_true(app::end_capture(stream));
    frame.release();
    assert_true(ring.try_acquire(10s).has_value());
}

TEST(an_upload_frees_the_slot_before_the_kernel_ends) {
    const SocketPath path;
    const Gate gate;
    const Buffer result{frame_size, {.gpu = 0}};
    auto *stream = stream_on(0);
    Scratch scratch;
    Ring ring{raw_format(frame_size), 2};
    ring.share(path);
    std::optional<Reader> reader{std::in_place, path};
    publish(ring, 2);

    const auto *first = expect(*reader, 0).upload(scratch, stream).data();
    app::launch(stream, {.delay_ns = 50'000'000}); // the second copy has to wait behind this
    assert_ptr_equal(expect(*reader, 1).upload(scratch, stream).data(), first);
    app::launch(stream,
                {.to = result.device(), .from = first, .size = frame_size, .gate = gate.device()});
    publish(ring, 2);
    gate.open();
    assert_int_equal(app::finish(stream), 0);
    assert_true(is_filled(result.host(), 1));
}

TEST(a_process_registers_a_shared_ring_once) {
    const SocketPath path;
    app::use_gpu(0);
    const Ring ring = make_ring();
    ring.share(path);
    const std::array readers{Reader{path, {.gpu = 0}}, Reader{path, {.gpu = 0}}};
    assert_int_not_equal(allocation_id(readers[0].buffer().host().data()), 0);
    assert_int_equal(allocation_id(readers[0].buffer().host().data()),
                     allocation_id(readers[1].buffer().host().data()));
}

TEST(frames_come_back_after_a_trap_or_a_reset) {
    for (const bool trap : {false, true}) {
        auto *stream = stream_on(0);
        Ring ring = make_ring(2);
        Reader reader = ring.reader({.gpu = 0});
        publish(ring, 2);
        std::array frames{expect(reader, 0), expect(reader, 1)};
        std::ranges::for_each(frames, [stream](Frame &frame) { (void)frame.on(stream); });
        app::launch(stream, {.delay_ns = 20'000'000, .trap = trap});
        frames[0].release();
        trap ? (void)app::finish(stream) : app::reset_gpu(0);

        assert_error(trap ? GPUBUF_ERROR_GPU : GPUBUF_ERROR_GPU_RESET, "",
                     [&] { frames[1].release(); });
        assert_true(eventually([&] { return ring.stats().slots_in_use == 0; }));
    }
}

TEST(the_frame_path_allocates_nothing_with_a_gpu_either) {
    Dl_info library{};
    assert_int_not_equal(dladdr(gpubuf_version(), &library), 0);
    counted_library = library.dli_fbase;
    auto *stream = stream_on(0);
    Ring ring = make_ring(4, {.gpu = 0});
    Reader reader = ring.reader({.gpu = 0});
    Pool pool{small_frame, 4, {.gpu = 0}};
    Scratch scratch;
    (void)scratch.get(small_frame, stream);
    assert_true(allocations.exchange(0) > 0);

    for (uint64_t sequence = 0; sequence < 300; ++sequence) {
        publish(ring);
        Frame frame = expect(reader, sequence);
        Slot out = pool.acquire();
        const Image in = sequence % 2 == 0 ? frame.on(stream) : frame.upload(scratch, stream);
        app::launch(stream, {.to = out.device(), .from = in.data(), .size = small_frame});
        out.release_after(stream);
    }
    assert_int_equal(allocations, 0);
}
