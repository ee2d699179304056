// SPDX-License-Identifier: MIT
// VFIO maps a buffer's host pointer for a card, behind an IOMMU.
#include <filesystem>

#include <linux/vfio.h>
#include <sys/ioctl.h>

#include "cards.hpp"

using namespace gpubuf;
using namespace test;

TEST(vfio_maps_a_buffer_whose_pages_outlast_it) {
    constexpr uint64_t bus_addr = 64 * MiB;
    modprobe("vfio_iommu_type1 allow_unsafe_interrupts=1"); // the guest remaps no interrupts
    bind_driver(wide_card, "vfio-pci");
    const auto number =
        std::filesystem::read_symlink(card_file(wide_card, "iommu_group")).filename();
    const Usage usage;
    {
        const Fd container{"/dev/vfio/vfio", O_RDWR};
        const Fd group{"/dev/vfio" / number, O_RDWR};
        const int container_fd = container;
        assert_return_code(ioctl(group, VFIO_GROUP_SET_CONTAINER, &container_fd), errno);
        assert_return_code(ioctl(container, VFIO_SET_IOMMU, VFIO_TYPE1v2_IOMMU), errno);
        const Fd device{ioctl(group, VFIO_GROUP_GET_DEVICE_FD, wide_card.c_str())};

        std::optional<Buffer> buffer{std::in_place, huge_size, MemoryOptions{.contiguous = true}};
        vfio_iommu_type1_dma_map range{
            sizeof range, VFIO_DMA_MAP_FLAG_READ | VFIO_DMA_MAP_FLAG_WRITE,
            reinterpret_cast<uintptr_t>(buffer->host().data()), bus_addr, huge_size};
        assert_return_code(ioctl(container, VFIO_IOMMU_MAP_DMA, &range), errno);
        assert_error(GPUBUF_ERROR_BUSY, "vfio-pci", [&] { Attachment(*buffer, wide_card, 64); });

        vfio_region_info bar{sizeof bar, 0, VFIO_PCI_BAR0_REGION_INDEX, 0, 0, 0};
        assert_return_code(ioctl(device, VFIO_DEVICE_GET_REGION_INFO, &bar), errno);
        EduCard card{wide_card, device, static_cast<off_t>(bar.offset)};
        card.enable();
        fill(buffer->host().first(transfer), 1);
        card.start_reading(bus_addr, transfer);
        card.wait();
        card.start_writing(bus_addr + huge_size - transfer, transfer);
        card.wait();
        assert_true(is_filled(buffer->host().last(transfer), 1));

        buffer.reset();
        assert_int_equal(usage.lingering(), huge_size);
    }
    assert_true(usage.returns_to_zero());
    unbind(wide_card);
}
