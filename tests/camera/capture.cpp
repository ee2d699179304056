// SPDX-License-Identifier: MIT
// V4L2 capture from vivid, in the guest. The judge is vivid's own MMAP buffers.
#include <cstring>
#include <vector>

#include "collapse.hpp"
#include "costs.hpp"
#include "driver.hpp"

using namespace gpubuf;
using namespace test;
using namespace std::chrono_literals;

namespace {

using Pieces = std::vector<std::vector<uint8_t>>;

// One frame in the node's present format, each piece from its first pixel on, with no gpubuf.
Pieces reference_frame(const std::string &node, bool multiplanar) {
    const Fd camera{node, O_RDWR};
    v4l2_requestbuffers queue{};
    queue.count = 2;
    queue.type = multiplanar ? V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE : V4L2_BUF_TYPE_VIDEO_CAPTURE;
    queue.memory = V4L2_MEMORY_MMAP;
    assert_int_equal(try_ioctl(camera, VIDIOC_REQBUFS, &queue), 0);

    std::array<v4l2_plane, VIDEO_MAX_PLANES> planes{};
    v4l2_buffer buffer{};
    const auto call = [&](unsigned long request, uint32_t index) {
        buffer = {};
        buffer.index = index;
        buffer.type = queue.type;
        buffer.memory = queue.memory;
        buffer.m.planes = multiplanar ? planes.data() : nullptr;
        buffer.length = multiplanar ? planes.size() : 0;
        assert_int_equal(try_ioctl(camera, request, &buffer), 0);
    };
    for (uint32_t index = 0; index < queue.count; ++index) {
        call(VIDIOC_QBUF, index);
    }
    assert_int_equal(try_ioctl(camera, VIDIOC_STREAMON, &queue.type), 0);
    call(VIDIOC_DQBUF, 0);
    if (!multiplanar) {
        planes[0] = {buffer.bytesused, buffer.length, {buffer.m.offset}, 0, {}};
    }

    Pieces pieces;
    for (const v4l2_plane &plane : std::span{planes}.first(multiplanar ? buffer.length : 1)) {
        const Mapping mapped{camera, plane.length, plane.m.mem_offset};
        const auto *bytes = reinterpret_cast<const uint8_t *>(mapped.data());
        pieces.emplace_back(bytes + plane.data_offset, bytes + plane.bytesused);
    }
    return pieces;
}

void assert_shows(const Frame &frame, const Pieces &expected) {
    assert_false(frame.damaged());
    for (size_t i = 0; i < expected.size(); ++i) {
        const auto &piece = expected[i];
        assert_true(std::ranges::adjacent_find(piece, std::not_equal_to{}) != piece.end());
        assert_int_equal(std::memcmp(frame.host().plane(i).data, piece.data(), piece.size()), 0);
    }
    const auto last = frame.host().plane(frame.host().plane_count() - 1);
    assert_ptr_equal(last.data + last.pitch * last.height, std::to_address(frame.bytes().end()));
}

void assert_captures(bool multiplanar, Transport transport, Backend backend) {
    if (backend == Backend::thp) {
        require_collapse();
    }
    const std::string node = load_vivid(multiplanar ? "multiplanar=2" : "");
    for (const auto &[width, height] : {std::pair{1920U, 1080U}, {3840U, 2160U}}) {
        std::optional<Camera> camera{
            std::in_place, node,
            CameraOptions{.width = width,
                          .height = height,
                          .fourcc = multiplanar ? fourcc("NM12") : fourcc("NV12"),
                          .slots = 4,
                          .transport = transport,
                          .memory = {.backend = backend}}};
        assert_true(camera->transport() == transport);
        assert_true(camera->buffer().info().backend == backend);
        Reader reader = camera->reader();
        const std::array frames{reader.next().value(), reader.next().value()};
        camera.reset(); // the frames outlive it

        const auto chroma = frames[0].host().plane(1);
        assert_true(chroma.width == width / 2 && chroma.height == height / 2 &&
                    chroma.channels == 2);
        const Pieces expected = reference_frame(node, multiplanar);
        assert_shows(frames[0], expected);
        assert_shows(frames[1], expected);
    }
}

[[maybe_unused]] const bool registered = [] {
    for (const bool multiplanar : {false, true}) {
        const std::string name =
            multiplanar ? "multi_planar_frames_by_" : "single_planar_frames_by_";
        const auto add = [&](const char *how, Transport transport, Backend backend) {
            const Register one{name + how,
                               [=] { assert_captures(multiplanar, transport, backend); }};
        };
        add("dmabuf", Transport::dmabuf, Backend::module);
        add("userptr", Transport::userptr, Backend::module);
        add("mmap", Transport::mmap, Backend::module);
        add("userptr_on_huge_pages", Transport::userptr, Backend::thp);
    }
    return true;
}();

const CameraOptions small_and_fast{.width = 320, .height = 180, .frame_rate = {120, 2}, .slots = 6};

// Holds all the slots for a second. A driver may keep its last one back.
void stall(const Camera &camera, Reader &reader) {
    {
        std::vector<Frame> held;
        while (auto frame = reader.try_next(1s)) {
            held.push_back(std::move(*frame));
        }
        assert_true(camera.report().stalled_ns > 0 && camera.report().lost_to_stall > 20);
    }
    read_until(reader, [](const Frame &frame) { return frame.lost_to_stall() > 20; });
}

} // namespace

TEST(a_camera_takes_dmabuf_with_the_module_and_userptr_without) {
    const std::string node = load_vivid();
    assert_true(Camera{node}.transport() == Transport::dmabuf);

    const Reloaded afterwards{""};
    assert_int_equal(try_rmmod(), 0);
    std::optional<Camera> camera{std::in_place, node, CameraOptions{.width = 1920, .height = 1080}};
    assert_true(camera->transport() == Transport::userptr);
    Reader reader = camera->reader();
    const Frame frame = reader.next().value();
    camera.reset();
    assert_shows(frame, reference_frame(node, false));

    // vivid's dma-contig allocator takes no USERPTR.
    load_vivid("allocators=1");
    assert_error(GPUBUF_ERROR_UNSUPPORTED, "no USERPTR",
                 [&] { Camera(node, {.transport = Transport::userptr}); });
    const Camera copying{node};
    assert_true(copying.transport() == Transport::mmap);
    assert_true(copying.transport_reason().ends_with("USERPTR: the driver has no USERPTR"));
    assert_false(copying.reader().next()->damaged());
}

TEST(a_camera_of_32_address_bits_gets_low_memory) {
    expect_kernel_warning("Error getting dmabuf scatterlist");
    const Camera camera{load_vivid("allocators=1"), {.width = 1920, .height = 1080, .slots = 4}};
    assert_true(camera.transport() == Transport::dmabuf);
    assert_in_range(camera.buffer().phys_addr(), 1, UINT32_MAX);
    assert_false(camera.reader().next()->damaged());
}

TEST(a_cameras_frames_reach_another_process) {
    const SocketPath path;
    const std::string node = load_vivid("multiplanar=2");
    const CameraOptions options{.width = 640, .height = 480, .fourcc = fourcc("YM12")};
    assert_int_equal(Camera(node, options).format().plane_count, 3); // and leaves it set
    const Pieces expected = reference_frame(node, true);
    const Camera camera{node, options};
    camera.share(path);
    in_child([&] { assert_shows(Reader{path}.next().value(), expected); });
}

TEST(a_camera_gives_timestamps_and_allocates_nothing) {
    const Camera camera{load_vivid(), small_and_fast};
    assert_int_equal(camera.format().frame_rate.numerator,
                     60 * camera.format().frame_rate.denominator);
    Reader reader = camera.reader();
    int64_t previous = reader.next()->timestamp_ns();
    const uint64_t before = heap_allocations();
    for (int i = 0; i < 20; ++i) {
        const int64_t stamp = reader.next()->timestamp_ns();
        const int64_t now = std::chrono::steady_clock::now().time_since_epoch().count();
        assert_true(stamp > previous && std::abs(now - stamp) < 5'000'000'000);
        previous = stamp;
    }
    assert_int_equal(heap_allocations() - before, 0);
}

TEST(an_injected_error_is_one_damaged_frame) {
    const std::string node = load_vivid();
    const Camera camera{node, small_and_fast};
    Reader reader = camera.reader({.keep_damaged = true});
    assert_false(reader.next()->damaged());
    set_control(Fd{node, O_RDWR}, "Inject V4L2_BUF_FLAG_ERROR", 1);
    read_until(reader, [](const Frame &frame) { return frame.damaged(); });
    assert_false(reader.next()->damaged());
}

TEST(frames_that_the_camera_drops_are_counted_apart_from_a_stall) {
    const std::string node = load_vivid();
    const Camera camera{node, small_and_fast};
    Reader reader = camera.reader();
    stall(camera, reader);

    const ReaderStats before = reader.stats();
    set_control(Fd{node, O_RDWR}, "Percentage of Dropped Buffers", 60);
    read_until(reader, [&](const Frame &) {
        return reader.stats().lost_at_source > before.lost_at_source + 30;
    });
    assert_in_range(reader.stats().lost_to_stall - before.lost_to_stall, 0, 15);
}

TEST(a_copying_camera_counts_the_frames_that_found_no_slot) {
    CameraOptions options = small_and_fast;
    options.transport = Transport::mmap;
    const Camera camera{load_vivid(), options};
    Reader reader = camera.reader();
    stall(camera, reader);
}

TEST(a_camera_of_two_slots_skips_a_stuck_reader) {
    const Camera camera{load_vivid(), {.width = 320, .height = 180, .slots = 2}};
    const Reader stuck = camera.reader();
    Reader healthy = camera.reader();
    read_until(healthy, [&](const Frame &) { return stuck.stats().dropped > 10; });
}

TEST(a_camera_that_cannot_be_used_says_why) {
    const std::string node = load_vivid();
    assert_error(GPUBUF_ERROR_NO_DEVICE, "no such camera", [] { Camera{"/dev/video99"}; });
    assert_error(GPUBUF_ERROR_UNSUPPORTED, "no V4L2", [] { Camera{"/dev/null"}; });
    assert_error(GPUBUF_ERROR_UNSUPPORTED, "\"MJPG\"",
                 [&] { Camera(node, {.fourcc = fourcc("MJPG")}); });
    as_user(1000, [&] { assert_error(GPUBUF_ERROR_PERMISSION, "video", [&] { Camera{node}; }); });

    const Usage usage;
    {
        const Camera first{node};
        assert_error(GPUBUF_ERROR_BUSY, "another program", [&] { Camera{node}; });
    }
    set_control(Fd{node, O_RDWR}, "Inject VIDIOC_STREAMON Error", 1);
    assert_error(GPUBUF_ERROR_SYSTEM, "cannot start", [&] { Camera{node}; });
    assert_int_equal(usage.bytes(), 0);
}

// The disconnect comes last: after one, Linux 5.10's vivid crashes when it is loaded again.
TEST(a_disconnect_and_a_fatal_error_each_end_the_stream_by_name) {
    const auto assert_ends = [](const char *control, gpubuf_status code, const char *cause) {
        const std::string node = load_vivid();
        const Camera camera{node, small_and_fast};
        Reader reader = camera.reader();
        const Frame held = reader.next().value();
        set_control(Fd{node, O_RDWR}, control, 1);
        assert_error(code, cause, [&] { read_until(reader, [](const Frame &) { return false; }); });
        assert_int_not_equal(held.bytes<uint8_t>().back(), 0);
    };
    assert_ends("Inject Fatal Streaming Error", GPUBUF_ERROR_SYSTEM, "Input/output error");
    assert_ends("Disconnect", GPUBUF_ERROR_NO_DEVICE,
                "\"/dev/video0\": the camera has been disconnected");
}
