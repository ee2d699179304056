// SPDX-License-Identifier: MIT
// EXPORT, as a kernel driver sees it, by way of the modules in ../importer and ../pin.
#include <sys/ioctl.h>

#include "../importer/importer.h"
#include "machine.hpp"

using namespace test;

namespace {

Fd import(int dmabuf) {
    if (access(IMPORTER_DEVICE_PATH, F_OK) != 0) {
        assert_int_equal(try_insmod("importer/gpubuf_importer.ko"), 0);
    }
    Fd importer{IMPORTER_DEVICE_PATH, O_RDWR};
    assert_return_code(ioctl(importer, IMPORTER_IOC_HOLD, dmabuf), errno);
    return importer;
}

int try_dma(int importer, uint32_t direction, uint32_t address_bits = 64) {
    importer_map map{direction, address_bits, 0, 0};
    return try_ioctl(importer, IMPORTER_IOC_MAP, &map);
}

} // namespace

TEST(an_importer_reaches_the_buffer_itself) {
    const Fd file = allocate(huge_size, 2);
    const Fd importer = import(export_range(file, page, 2 * huge_size - 3 * page));
    importer_map map{IMPORTER_BIDIRECTIONAL, 64, 0, 0};
    assert_int_equal(try_ioctl(importer, IMPORTER_IOC_MAP, &map), 0);
    assert_int_equal(map.size, 2 * huge_size - 3 * page);
    assert_int_equal(map.first_bus_addr, segments(file, GPUBUF_INFO_PHYS_ADDR)[0].phys_addr + page);
    assert_int_equal(try_ioctl(importer, IMPORTER_IOC_VMAP, nullptr), 0);
}

// One page would fit swiotlb, and be copied without a word.
TEST(an_importer_that_would_bounce_is_refused) {
    const Fd high = allocate(huge_size);
    assert_true(segments(high, GPUBUF_INFO_PHYS_ADDR)[0].phys_addr > UINT32_MAX);
    for (const size_t size : {page, huge_size}) {
        assert_int_equal(try_dma(import(export_range(high, 0, size)), IMPORTER_TO_DEVICE, 32),
                         ERANGE);
    }
    auto low = request(huge_size);
    low.max_phys_addr = UINT32_MAX;
    assert_int_equal(try_dma(import(export_range(allocate(low), 0, page)), IMPORTER_TO_DEVICE, 32),
                     0);
}

TEST(a_read_only_export_cannot_be_written_by_a_driver) {
    const Fd dmabuf = export_range(allocate(page), 0, page, GPUBUF_EXPORT_READ_ONLY);
    const Fd importer = import(dmabuf);
    assert_int_equal(try_dma(importer, IMPORTER_TO_DEVICE), 0);
    assert_int_equal(try_dma(importer, IMPORTER_FROM_DEVICE), EACCES);
    assert_int_equal(try_dma(importer, IMPORTER_BIDIRECTIONAL), EACCES);
    assert_int_equal(try_ioctl(importer, IMPORTER_IOC_VMAP, nullptr), EINVAL);

    // The importer's own file is writable, so only the module stands in the way.
    assert_int_equal(try_map_writable(importer, page), EACCES);
    const Mapping through{importer, page, 0, PROT_READ};
    assert_int_equal(mprotect(through.data(), page, PROT_READ | PROT_WRITE), -1);
    assert_int_equal(try_pin(open_pin_device(), through), EFAULT);
    assert_int_equal(try_pin(open_pin_device(), Mapping{dmabuf, page, 0, PROT_READ}), EFAULT);
}

TEST(pin_of_a_dmabufs_mapping) {
    const Usage usage;
    Fd pinned = pin(Mapping{export_range(allocate(huge_size), page, MiB), MiB});
    assert_int_equal(usage.lingering(), huge_size);
    pinned.close();
    assert_true(usage.returns_to_zero());
}
