// SPDX-License-Identifier: MIT
// V4L2 capture by USERPTR and by DMABUF, from the kernel's virtual camera.
#include <cstring>

#include <linux/videodev2.h>
#include <sys/ioctl.h>

#include "vivid.hpp"

using namespace test;

namespace {

constexpr uint32_t width = 1920, height = 1080, frame_size = width * height * 4;
constexpr v4l2_buf_type capture = V4L2_BUF_TYPE_VIDEO_CAPTURE;

Fd open_camera(const std::string &parameters) {
    Fd camera{load_vivid(parameters), O_RDWR};
    v4l2_format format{};
    format.type = capture;
    format.fmt.pix.width = width;
    format.fmt.pix.height = height;
    format.fmt.pix.pixelformat = V4L2_PIX_FMT_XBGR32;
    assert_int_equal(try_ioctl(camera, VIDIOC_S_FMT, &format), 0);
    assert_int_equal(format.fmt.pix.sizeimage, frame_size);
    return camera;
}

// Returns the errno with which the driver refused the memory, if it did.
int try_capture(int camera, v4l2_memory memory, decltype(v4l2_buffer::m) where) {
    v4l2_requestbuffers queue{};
    queue.count = 1;
    queue.type = capture;
    queue.memory = memory;
    assert_int_equal(try_ioctl(camera, VIDIOC_REQBUFS, &queue), 0);

    // The driver starts only once it has as many buffers as it asked for. All are this frame.
    v4l2_buffer buffer{};
    for (uint32_t index = 0; index < queue.count; ++index) {
        buffer = {};
        buffer.index = index;
        buffer.type = capture;
        buffer.memory = memory;
        buffer.m = where;
        buffer.length = frame_size;
        if (ioctl(camera, VIDIOC_QBUF, &buffer) != 0) {
            return errno;
        }
    }
    assert_int_equal(try_ioctl(camera, VIDIOC_STREAMON, &queue.type), 0);
    assert_int_equal(try_ioctl(camera, VIDIOC_DQBUF, &buffer), 0);
    assert_int_equal(buffer.flags & V4L2_BUF_FLAG_ERROR, 0);
    assert_int_equal(buffer.bytesused, frame_size);
    return 0;
}

// The camera keeps `frame` pinned until it is closed.
Fd capture_into(Bytes frame) {
    Fd camera = open_camera("");
    const auto address = reinterpret_cast<uintptr_t>(frame.data());
    assert_int_equal(try_capture(camera, V4L2_MEMORY_USERPTR, {.userptr = address}), 0);
    return camera;
}

void assert_is_the_picture(Bytes frame) {
    const Mapping expected{frame_size};
    capture_into(expected);
    assert_false(is_zero(expected.last(page)));
    assert_int_equal(std::memcmp(frame.data(), expected.data(), frame_size), 0);
}

// Into the middle of a larger buffer, whose other pages must stay as they are.
void assert_captures_by_dmabuf(const std::string &parameters) {
    const Fd file = allocate(frame_size + 2 * page);
    const Mapping all{file, frame_size + 2 * page};
    const Fd dmabuf = export_range(file, page, frame_size);
    assert_int_equal(try_capture(open_camera(parameters), V4L2_MEMORY_DMABUF, {.fd = dmabuf}), 0);
    assert_is_the_picture(all.subspan(page, frame_size));
    assert_true(is_zero(all.first(page)) && is_zero(all.last(page)));
}

void dma_contig_takes_one_run_and_refuses_two() {
    assert_captures_by_dmabuf("allocators=1");

    const Fd file = allocate(huge_size, 2);
    assert_false(is_one_run(frames(Mapping{file, frame_size})));
    expect_kernel_warning("contiguous chunk is too small");
    const Fd dmabuf = export_range(file, 0, frame_size);
    assert_int_equal(try_capture(open_camera("allocators=1"), V4L2_MEMORY_DMABUF, {.fd = dmabuf}),
                     EFAULT);
}

// vivid addresses 32 bits, so this exists only where it can reach all of RAM: QEMU puts up to
// 2.75 GiB below 4 GiB.
[[maybe_unused]] const bool has_only_low_memory = [] {
    if (number_after(read_file("/proc/meminfo"), "MemTotal:") * KiB > 2560 * MiB) {
        return false;
    }
    const Register test{"dma_contig_takes_one_run_and_refuses_two",
                        dma_contig_takes_one_run_and_refuses_two};
    return true;
}();

} // namespace

TEST(v4l2_captures_the_same_pixels_as_into_ordinary_memory) {
    const Mapping frame{open_device(), frame_size};
    capture_into(frame);
    assert_is_the_picture(frame);
}

TEST(v4l2_keeps_a_closed_buffer_lingering) {
    const Usage usage;
    Fd camera = capture_into(Mapping{open_device(), frame_size});
    assert_int_equal(usage.lingering(), frame_size);
    camera.close();
    assert_true(usage.returns_to_zero());
}

TEST(v4l2_captures_into_a_dmabuf_by_vmap) {
    assert_captures_by_dmabuf("allocators=0");
}

TEST(v4l2_cannot_capture_into_a_read_only_export) {
    const Fd dmabuf = export_range(allocate(frame_size), 0, frame_size, GPUBUF_EXPORT_READ_ONLY);
    const Mapping frame{dmabuf, frame_size, 0, PROT_READ};
    const auto address = reinterpret_cast<uintptr_t>(frame.data());
    assert_int_not_equal(try_capture(open_camera(""), V4L2_MEMORY_USERPTR, {.userptr = address}),
                         0);
    assert_int_not_equal(try_capture(open_camera(""), V4L2_MEMORY_DMABUF, {.fd = dmabuf}), 0);
    expect_kernel_warning("Error getting dmabuf scatterlist");
    assert_int_not_equal(
        try_capture(open_camera("allocators=1"), V4L2_MEMORY_DMABUF, {.fd = dmabuf}), 0);
    assert_true(is_zero(frame));
}
