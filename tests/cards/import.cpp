// SPDX-License-Identifier: MIT
// A card uses another driver's dma-buf. `import_` tests run with and without an IOMMU.
#include <csignal>

#include <linux/udmabuf.h>
#include <linux/videodev2.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "cards.hpp"
#include "vivid.hpp"

using namespace gpubuf;
using namespace test;

namespace {

void require_udmabuf() {
    if (access("/dev/udmabuf", F_OK) != 0) {
        skip_because("this kernel has no udmabuf");
    }
}

// udmabuf's dma-buf of a memfd. With no IOMMU it is several ranges on the bus.
struct Scattered {
    explicit Scattered(size_t pages)
        : file{memfd_create("scattered", MFD_ALLOW_SEALING)},
          dmabuf{export_all(file, pages * page)}, memory{file, pages * page} {}

    static int export_all(int file, size_t size) {
        require_udmabuf();
        assert_return_code(ftruncate(file, static_cast<off_t>(size)), errno);
        assert_return_code(fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK), errno);
        for (const size_t first : {size_t{0}, page}) {
            for (size_t at = first; at < size; at += 2 * page) {
                assert_int_equal(pwrite(file, "", 1, static_cast<off_t>(at)), 1);
            }
        }
        udmabuf_create whole{static_cast<uint32_t>(file), UDMABUF_FLAGS_CLOEXEC, 0, size};
        return ioctl(Fd{"/dev/udmabuf", O_RDWR}, UDMABUF_CREATE, &whole);
    }

    Fd file;
    Fd dmabuf;
    Mapping memory;
};

// Has the card copy the first bytes of `memory` to each of these offsets.
void assert_card_writes(const Attachment &attachment, Bytes memory,
                        const std::vector<size_t> &offsets) {
    EduCard card{wide_card};
    card.enable();
    fill(memory.first(transfer), 3);
    attachment.sync_for_device(0, memory.size());
    card.start_reading(attachment.bus_addr(), transfer);
    card.wait();
    for (const size_t offset : offsets) {
        card.start_writing(attachment.bus_addr(offset), transfer);
        card.wait();
        assert_true(is_filled(memory.subspan(offset, transfer), 3));
        attachment.sync_for_cpu(offset, transfer);
    }
}

size_t count_ranges(const Attachment &attachment, size_t size) {
    size_t count = 0;
    for (size_t offset = 0; offset != size; ++count) {
        offset += attachment.bus_range(offset).size;
    }
    return count;
}

Fd export_vivids_buffer(int camera, int access) {
    v4l2_exportbuffer exported{};
    exported.type = V4L2_BUF_TYPE_VIDEO_CAPTURE;
    exported.flags = access;
    assert_int_equal(try_ioctl(camera, VIDIOC_EXPBUF, &exported), 0);
    return Fd{exported.fd};
}

} // namespace

TEST(import_of_udmabuf_outlives_its_fd) {
    bind_driver(wide_card);
    Scattered scattered{8};
    const Attachment attachment{scattered.dmabuf, page, wide_card, 64};
    scattered.dmabuf.close();
    assert_card_writes(attachment, scattered.memory, {page, 4 * page, 8 * page - transfer});
    assert_in_range(count_ranges(attachment, 8 * page), 1, 8);
    assert_error(GPUBUF_ERROR_INVALID, "outside", [&] { (void)attachment.bus_addr(8 * page); });
}

TEST(import_of_vivids_buffer_needs_a_writable_fd) {
    bind_driver(wide_card);
    const Fd camera{load_vivid(), O_RDWR};
    v4l2_requestbuffers wanted{};
    wanted.count = 2;
    wanted.type = V4L2_BUF_TYPE_VIDEO_CAPTURE;
    wanted.memory = V4L2_MEMORY_MMAP;
    assert_int_equal(ioctl(camera, VIDIOC_REQBUFS, &wanted), 0);
    assert_error(GPUBUF_ERROR_PERMISSION, "read-only",
                 [&] { Attachment(export_vivids_buffer(camera, O_RDONLY), 0, wide_card, 64); });

    const Attachment attachment{export_vivids_buffer(camera, O_RDWR), 0, wide_card, 64};
    assert_card_writes(attachment, Mapping{camera, 20 * page}, {page, 19 * page});
}

TEST(import_of_our_own_export_has_its_segments_as_slots) {
    bind_driver(wide_card);
    const Usage usage;
    std::optional<Attachment> attachment;
    {
        const Buffer buffer{3 * MiB, {.segment_size = MiB}};
        attachment.emplace(DmaBuf{buffer}.fd(), MiB, wide_card, 64);
        assert_card_writes(*attachment, buffer.host(), {MiB - transfer, 2 * MiB});
        assert_error(GPUBUF_ERROR_PERMISSION, "read-only",
                     [&] { Attachment(DmaBuf(buffer, Access::read_only).fd(), 0, wide_card, 64); });
    }
    assert_int_equal(usage.bytes(), 3 * MiB);
    attachment->detach();
    assert_true(usage.returns_to_zero());
}

// The stand-in for libcuda exports its device memory through udmabuf.
TEST(import_of_a_device_ring) {
    require_udmabuf();
    bind_driver(wide_card);
    if (gpu_count() == 0) {
        skip_because("needs the stand-in for libcuda");
    }
    Ring ring{raw_format(page), 4, {.backend = Backend::device}};
    Reader reader = ring.reader();
    const Attachment attachment{ring.buffer(), wide_card, 64};
    const Buffer source{page, {.contiguous = true}};
    const Attachment from{source, wide_card, 64};
    EduCard card{wide_card};
    card.enable();
    fill(source.host().first(transfer), 5);
    card.start_reading(from.bus_addr(), transfer);
    card.wait();

    const RingSlot first = ring.acquire();
    RingSlot slot = ring.acquire();
    card.start_writing(attachment.bus_addr(slot.offset()), transfer);
    card.wait();
    attachment.sync_for_cpu(slot.offset(), transfer);
    slot.publish();
    std::vector<std::byte> frame(transfer);
    reader.next()->download(frame);
    assert_true(is_filled(frame, 5));
}

TEST(import_ends_when_its_process_is_killed_or_its_card_is_unbound) {
    bind_driver(wide_card);
    const Scattered scattered{2};
    const EduCard card{wide_card};
    const pid_t driver = fork();
    if (driver == 0) {
        const Attachment attachment{scattered.dmabuf, 0, wide_card, 64};
        card.enable();
        kill(getpid(), SIGKILL);
    }
    int status = 0;
    assert_true(waitpid(driver, &status, 0) == driver && WTERMSIG(status) == SIGKILL);
    assert_false(card.is_bus_master());

    const Attachment attachment{scattered.dmabuf, 0, wide_card, 64};
    card.enable();
    assert_int_equal(try_rmmod(), EWOULDBLOCK);
    unbind(wide_card);
    assert_false(card.is_bus_master());
    assert_error(GPUBUF_ERROR_NO_DEVICE, "no longer", [&] { (void)attachment.bus_addr(); });
    assert_contains(read_file("/sys/kernel/debug/dma_buf/bufinfo"), "Total 0 devices attached");
}

TEST(import_ioctls_refuse_bad_arguments) {
    bind_driver(wide_card);
    const Scattered scattered{2};
    const Fd file = open_device();
    assert_true((query().features & GPUBUF_FEATURE_IMPORT) != 0);
    assert_error(GPUBUF_ERROR_INVALID, "not a dma-buf",
                 [&] { Attachment(file, 0, wide_card, 64); });
    assert_error(GPUBUF_ERROR_INVALID, "not a dma-buf", [&] { Attachment(-1, 0, wide_card, 64); });
    gpubuf_ioc_attach_dmabuf wanted{scattered.dmabuf, 1, {0, 64, 0, 0, 16, 0, 0}};
    assert_int_equal(try_ioctl(file, GPUBUF_IOC_ATTACH_DMABUF, &wanted), EINVAL);
    wanted.reserved = 0;
    as_user(nobody,
            [&] { assert_int_equal(try_ioctl(file, GPUBUF_IOC_ATTACH_DMABUF, &wanted), EPERM); });

    const Fd attachment{ioctl(file, GPUBUF_IOC_ATTACH_DMABUF, &wanted)};
    gpubuf_ioc_bus_addrs segments{};
    assert_int_equal(try_ioctl(attachment, GPUBUF_IOC_BUS_ADDRS, &segments), EOPNOTSUPP);
    gpubuf_ioc_bus_ranges list{0, 1, 8, 0, 0, 0};
    assert_int_equal(try_ioctl(attachment, GPUBUF_IOC_BUS_RANGES, &list), EFAULT);
    list.capacity = 0;
    assert_int_equal(try_ioctl(attachment, GPUBUF_IOC_BUS_RANGES, &list), 0);
    assert_int_equal(list.size, 2 * page);
    gpubuf_ioc_sync past{GPUBUF_SYNC_FOR_CPU, 0, page, page + 1};
    assert_int_equal(try_ioctl(attachment, GPUBUF_IOC_SYNC, &past), EINVAL);
}

TEST(direct_a_split_slot_or_a_high_dmabuf_is_refused_without_stopping_dma) {
    bind_driver(wide_card);
    const EduCard card{wide_card};
    card.enable();
    const Scattered scattered{64};
    assert_error(GPUBUF_ERROR_UNREACHABLE, "is split",
                 [&] { Attachment(scattered.dmabuf, 4 * page, wide_card, 64); });
    const Buffer high{page, {.node = 1}};
    assert_error(GPUBUF_ERROR_UNREACHABLE, "above what 32",
                 [&] { Attachment(DmaBuf{high}.fd(), 0, wide_card, 32); });
    assert_true(card.is_bus_master());
}

TEST(iommu_makes_a_scattered_dmabuf_one_range_within_32_bits) {
    bind_driver(narrow_card);
    const Scattered scattered{64};
    const gpubuf_bus_range range =
        Attachment{scattered.dmabuf, 64 * page, narrow_card, 32}.bus_range();
    assert_true(range.size == 64 * page && range.bus_addr + range.size - 1 <= UINT32_MAX);

    const Buffer large{64 * MiB};
    expect_kernel_warning("DMAR: (Allocating .* iova|Device request: .*) failed"); // Linux 5.10
    const Fd file = open_device();
    const DmaBuf dmabuf{large};
    gpubuf_ioc_attach_dmabuf wanted{dmabuf.fd(), 0, {0, 24, 0, 0, 17, 0, 0}};
    assert_int_equal(ioctl(file, GPUBUF_IOC_ATTACH_DMABUF, &wanted), -1);
    assert_true(errno == EXDEV || errno == ENOMEM);
}
