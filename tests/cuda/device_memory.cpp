// SPDX-License-Identifier: MIT
// Buffers, pools and rings in a GPU's own memory.
#include "handshake.hpp"
#include "stage.hpp"

using namespace gpubuf;
using namespace test;
using namespace std::chrono_literals;

namespace {

// Shares a device ring and publishes one frame of sevens when a reader has joined.
Child start_device_writer(const SocketPath &path) {
    const SharedCount shared;
    const Child writer{[&] {
        const Stage stage;
        Ring ring = make_ring(2, device_memory);
        ring.share(path);
        *shared = 1;
        wait_for_readers(ring, 1);
        stage.publish(ring, 7);
        pause();
    }};
    shared.wait_for(1);
    return writer;
}

} // namespace

TEST(device_memory_is_zeroed_and_says_where_it_is) {
    const Stage stage;
    for (int round = 0; round < 2; ++round) {
        const Buffer buffer{small_frame, {.backend = Backend::device}};
        assert_true(buffer.info().backend == Backend::device && buffer.info().gpu == 0);
        assert_true(stage.finds(buffer.device(), 0));
        void *bytes = buffer.device();
        app::launch(stage.stream, {.to = bytes, .from = bytes, .size = small_frame, .addend = 9});
        assert_true(stage.finds(bytes, 9));
    }
    assert_int_equal(Buffer(1, {.gpu = 0}).info().gpu, no_gpu);
    assert_true(Buffer(1, {.gpu = 0}).info().backend != Backend::device);
}

TEST(device_memory_is_exported_as_a_writable_dmabuf) {
    const Ring ring{raw_format(3 * MiB + 1), 3, device_memory};
    const BufferView buffer = ring.buffer();
    assert_error(GPUBUF_ERROR_UNSUPPORTED, "writable", [&] { DmaBuf(buffer, Access::read_only); });
    if (gpu_info().dmabuf_export == 0) {
        assert_error(GPUBUF_ERROR_UNSUPPORTED, "GPU 0 or its driver", [&] { DmaBuf{buffer}; });
        skip_because("this GPU cannot export dma-bufs");
    }
    const auto slot = ring.slots()[1];
    for (const DmaBuf &dmabuf : {DmaBuf{buffer}, DmaBuf{buffer, slot.offset(), slot.size()}}) {
        assert_true(lseek(dmabuf.fd(), 0, SEEK_END) > static_cast<off_t>(3 * MiB));
        assert_int_equal(fcntl(dmabuf.fd(), F_GETFL) & O_ACCMODE, O_RDWR);
        assert_int_equal(fcntl(dmabuf.fd(), F_GETFD), FD_CLOEXEC);
    }
}

TEST(a_device_frame_is_downloaded) {
    const Stage stage;
    Ring ring = make_ring(2, device_memory);
    Reader reader = ring.reader();
    std::vector<std::byte> bytes(small_frame);
    for (const uint8_t value : {uint8_t{7}, uint8_t{8}}) {
        stage.publish(ring, value);
        const Frame frame = reader.next().value();
        frame.download(bytes);
        assert_int_equal(std::ranges::count(bytes, std::byte{value}), small_frame);
        std::vector<std::byte> longer(small_frame + 1);
        assert_error(GPUBUF_ERROR_INVALID, "cannot download", [&] { frame.download(longer); });
    }
}

TEST(destroying_device_memory_waits_for_its_kernels) {
    const Stage stage;
    {
        Pool pool{small_frame, 2, device_memory};
        const Slot slot = pool.acquire();
        app::launch(stage.stream, {slot.device(), slot.device(), slot.size(), 100'000'000});
    }
    assert_int_equal(app::finish(stage.stream), 0);
}

TEST(device_memory_has_no_host_address_and_says_what_to_do) {
    const auto refused = [](const std::function<void()> &body) {
        assert_error(GPUBUF_ERROR_UNSUPPORTED, "use on(stream)", body);
    };
    Ring ring = make_ring(2, device_memory);
    Reader reader = ring.reader();
    RingSlot slot = ring.acquire();
    refused([&] { (void)ring.buffer().host(); });
    refused([&] { (void)slot.host(); });
    refused([&] { ring.publish(slot.device()); });
    refused([&] { gpubuf::self_test(ring.buffer(), 0); });
    assert_null(gpubuf_ring_allocate_slot(ring.handle(), 1));
    assert_null(gpubuf_buffer_host(ring.buffer().handle()));
    assert_contains(gpubuf_last_error(), "use on(stream)");
    slot.publish();

    const Frame frame = reader.next().value();
    refused([&] { (void)frame.host(); });
    refused([&] { (void)frame.bytes(); });
}

TEST(device_memory_refuses_what_it_cannot_give_and_leaks_nothing) {
    (void)Buffer{1, device_memory};
    const auto before = entries_in("/proc/self/fd");
    const auto refused = [](gpubuf_status code, const char *cause, size_t size,
                            MemoryOptions options) {
        options.backend = Backend::device;
        assert_error(code, cause, [&] { Buffer{size, options}; });
    };
    refused(GPUBUF_ERROR_UNSUPPORTED, "contiguity", 1, {.contiguous = true});
    refused(GPUBUF_ERROR_UNSUPPORTED, "NUMA", 1, {.node = 0});
    refused(GPUBUF_ERROR_NO_GPU, "no GPU 99", 1, {.gpu = 99});
    refused(GPUBUF_ERROR_NO_MEMORY, "too little free memory", 1024 * GiB, {});
    setenv("STAND_IN_FULL", "1", 1);
    refused(GPUBUF_ERROR_NO_MEMORY, "too little free memory", gpu_info().memory - 4 * MiB, {});
    assert_int_equal(entries_in("/proc/self/fd"), before);
}

TEST(device_memory_needs_a_gpu) {
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    assert_error(GPUBUF_ERROR_NO_GPU, "device backend", [] { make_ring(2, device_memory); });
}

TEST(a_device_frame_outlives_its_killed_writer_and_is_read_only) {
    const SocketPath path;
    const Child writer = start_device_writer(path);
    const Stage stage;
    Reader reader{path};
    Frame frame = reader.next().value();
    writer.kill();
    assert_error(GPUBUF_ERROR_NO_WRITER, "died", [&] { (void)reader.next(); });

    Scratch scratch;
    assert_true(stage.finds(frame.upload(scratch, stage.stream).data(), 7));
    const uint8_t *bytes = frame.on(stage.stream).data();
    assert_true(stage.finds(bytes, 7));
    app::launch(stage.stream, {.to = const_cast<uint8_t *>(bytes), .from = bytes, .size = 1});
    assert_int_equal(app::finish(stage.stream), cuda::illegal_address);
}

TEST(a_group_shares_device_frames_and_a_members_stream_keeps_its_slot) {
    const SocketPath path;
    const Stage writer;
    const std::array<Stage, 2> stages;
    const Gate gate;
    Ring ring = make_ring(2, device_memory);
    ring.share(path);
    std::array members{ring.reader({.group = "infer"}), Reader{path, {.group = "infer"}}};
    for (uint32_t value = 1; value <= 20; ++value) {
        writer.publish(ring, value);
        stages[value % 2].expect(members[value % 2], value);
    }

    const Buffer copy{small_frame, {.gpu = 0}};
    writer.publish(ring, 21);
    {
        Frame frame = members[0].try_next(30s).value();
        const void *bytes = frame.on(stages[0].stream).data();
        app::launch(
            stages[0].stream,
            {.to = copy.device(), .from = bytes, .size = small_frame, .gate = gate.device()});
    }
    RingSlot other = ring.acquire();
    assert_false(ring.try_acquire(20ms).has_value());
    gate.open();
    assert_true(ring.try_acquire(30s).has_value() && all_are(copy.host<uint8_t>(), 21));

    // The end waits for the frame that the writer's stream is still writing.
    writer.write(other, 22);
    other.publish();
    ring.end();
    stages[1].expect(members[1], 22);
    for (Reader &member : members) {
        assert_true(!member.next() && member.stats().delivered == 11 &&
                    member.stats().dropped == 0);
    }
}

TEST(a_reader_on_another_gpu_is_told_where_the_ring_is) {
    require_stand_in();
    const SocketPath path;
    Ring ring = make_ring(2, device_memory);
    ring.share(path);
    assert_error(GPUBUF_ERROR_INVALID, "is on GPU 0", [&] { (void)ring.reader({.gpu = 1}); });
    assert_error(GPUBUF_ERROR_INVALID, "is on GPU 0", [&] { Reader(path, {.gpu = 1}); });
    assert_error(GPUBUF_ERROR_INVALID, "is on GPU 0",
                 [&] { (void)ring.acquire().on(stream_on(1)); });

    setenv("STAND_IN_SWAPPED", "1", 1);
    Reader reader{path};
    assert_int_equal(reader.buffer().info().gpu, 1);
    ring.acquire().publish();
    assert_error(GPUBUF_ERROR_INVALID, "is on GPU 1", [&] {
        auto frame = reader.next();
        (void)frame->on(stream_on(0));
    });
    reader = ring.reader();

    setenv("STAND_IN_OTHER_GPUS", "1", 1);
    assert_error(GPUBUF_ERROR_NO_GPU, "another GPU", [&] { Reader{path}; });
}
