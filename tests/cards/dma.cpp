// SPDX-License-Identifier: MIT
// A card reads and writes a buffer at the bus addresses given. `card_` tests run with and without
// an IOMMU, `direct_` only without, and `iommu_` only with.
#include <cstring>
#include <filesystem>

#include <linux/capability.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/resource.h>

#include "cards.hpp"

using namespace gpubuf;
using namespace test;

namespace {

// Has the card copy the start of each segment to its very end, and back.
void assert_reaches_both_ends(const Buffer &buffer, const std::string &address, unsigned bits) {
    Attachment attachment{buffer, address, bits};
    EduCard card{address};
    card.enable();
    const auto copy = [&](size_t from, size_t to) {
        assert_in_range(attachment.bus_addr(to + transfer - 1), 1, UINT64_MAX >> (64 - bits));
        fill(buffer.host().subspan(from, transfer), from + 1);
        attachment.sync_for_device(0, buffer.size());
        card.start_reading(attachment.bus_addr(from), transfer);
        card.wait();
        card.start_writing(attachment.bus_addr(to), transfer);
        card.wait();
        // Before the sync, which is when a bounce buffer would be copied.
        assert_true(is_filled(buffer.host().subspan(to, transfer), from + 1));
        attachment.sync_for_cpu(to, transfer);
    };
    const size_t segment = buffer.info().segment_size;
    for (size_t start = 0; start < buffer.size(); start += segment) {
        copy(start, start + segment - transfer);
        copy(start + segment - transfer, start);
    }
    attachment.detach();
}

} // namespace

TEST(card_reaches_both_ends_of_each_segment) {
    bind_driver(wide_card);
    assert_reaches_both_ends(Buffer{2 * MiB, {.segment_size = MiB}}, wide_card, 64);
    bind_driver(wide_card, "uio_pci_generic");
    assert_reaches_both_ends(Buffer{72 * MiB, {.segment_size = 24 * MiB}}, wide_card, 64);
}

TEST(card_of_32_bits_reaches_a_buffer_limited_to_4_gib) {
    bind_driver(narrow_card);
    for (const size_t size : {2 * page, 24 * MiB}) {
        assert_reaches_both_ends(Buffer{size, {.max_phys_addr = UINT32_MAX}}, narrow_card, 32);
    }
}

// The debug kernel takes two mappings of a page for a mistake, unless it is told that they are
// meant.
TEST(card_shares_a_buffer_with_another_card) {
    bind_driver(wide_card);
    bind_driver(narrow_card);
    const Buffer buffer{2 * page, {.max_phys_addr = UINT32_MAX}};
    const Attachment other{buffer, narrow_card, 32};
    assert_reaches_both_ends(buffer, wide_card, 64);
}

TEST(card_attachment_or_export_that_gets_no_fd_keeps_nothing) {
    bind_driver(wide_card);
    const Usage usage;
    in_child([] {
        const Fd file = allocate(page);
        const rlimit none{0, 0};
        assert_return_code(setrlimit(RLIMIT_NOFILE, &none), errno);
        gpubuf_ioc_attach card{0, 64, 0, 0, 16, 0, 0};
        assert_int_equal(try_ioctl(file, GPUBUF_IOC_ATTACH, &card), EMFILE);
        assert_int_equal(try_export(file, {0, 0, 0, page}), EMFILE);
    });
    assert_true(usage.returns_to_zero());
}

TEST(card_fdinfo_cannot_be_forged_by_a_label) {
    bind_driver(wide_card);
    auto wanted = request(page);
    std::strcpy(wanted.label, "\ngpubuf-card:\t\x1b[2J");
    const gpubuf_ioc_attach card{0, 64, 0, 0, 16, 0, 0};
    const Fd attachment{ioctl(allocate(wanted), GPUBUF_IOC_ATTACH, &card)};
    assert_contains(read_file("/proc/self/fdinfo/" + std::to_string(attachment)),
                    R"("\x0agpubuf-card:\x09\x1b[2J")");
}

TEST(direct_a_high_buffer_is_refused_for_32_address_bits) {
    bind_driver(narrow_card);
    for (const size_t size : {page, 24 * MiB}) {
        const Buffer buffer{size, {.node = 1}};
        assert_true(buffer.phys_addr() > UINT32_MAX);
        assert_error(GPUBUF_ERROR_UNREACHABLE, "max_phys_addr = 0xffffffff",
                     [&] { Attachment(buffer, narrow_card, 32); });
        assert_int_equal(Attachment(buffer, narrow_card, 64).bus_addr(), buffer.phys_addr());
    }
    assert_string_equal(read_file(card_file(narrow_card, "dma_mask_bits")).c_str(), "32\n");
}

TEST(iommu_lets_32_address_bits_reach_a_high_buffer) {
    bind_driver(narrow_card);
    const Buffer buffer{GiB};
    assert_true(buffer.phys_addr() > UINT32_MAX);
    assert_reaches_both_ends(buffer, narrow_card, 32);
    expect_kernel_warning("DMAR: (Allocating .* iova|Device request: .*) failed"); // Linux 5.10
    assert_error(GPUBUF_ERROR_UNREACHABLE, "no room", [&] { Attachment(buffer, narrow_card, 28); });
}

static void run_example(const char *name) {
    bind_driver(narrow_card, "uio_pci_generic");
    const auto tests = std::filesystem::canonical("/proc/self/exe").parent_path();
    const auto command = (tests / "../examples" / name).string() + " " + narrow_card;
    assert_int_equal(std::system(command.c_str()), 0);
}

TEST(card_example_driver_runs) {
    run_example("edu-driver");
}

// The example fails unless a reader sees bands before the publish, which only the card can tell it.
TEST(card_writes_bands_and_their_progress_for_an_early_reader) {
    run_example("edu-rows");
}

TEST(card_with_a_driver_of_its_own_or_none_is_refused) {
    const Buffer buffer{page};
    const auto virtio = std::filesystem::canonical("/sys/bus/virtio/devices/virtio0").parent_path();
    assert_error(GPUBUF_ERROR_BUSY, "bound to \"virtio-pci\"",
                 [&] { Attachment(buffer, virtio.filename(), 64); });
    unbind(wide_card);
    assert_error(GPUBUF_ERROR_BUSY, "no driver", [&] { Attachment(buffer, wide_card, 64); });
    assert_error(GPUBUF_ERROR_NO_DEVICE, "0000:00:1e.7", [&] { Attachment(buffer, "0:1E.7", 64); });
}

TEST(card_addresses_are_read_as_tools_print_them) {
    bind_driver(wide_card);
    const Buffer buffer{page};
    for (const char *same : {"00:10.0", "00000000:00:10.0", " 0000:00:10.0\r\n"}) {
        assert_int_not_equal(Attachment(buffer, same, 64).bus_addr(), 0);
    }
    for (const char *bad : {"", "10.0", "00:10", "00:20.0", "00:10.8", "1:0:0:10.0", "1234:11e8"}) {
        assert_error(GPUBUF_ERROR_INVALID, "no PCI address", [&] { Attachment(buffer, bad, 64); });
    }
    assert_error(GPUBUF_ERROR_INVALID, "not 65", [&] { Attachment(buffer, wide_card, 65); });
    assert_error(GPUBUF_ERROR_UNSUPPORTED, "contiguous",
                 [] { Attachment(Buffer(page, {.backend = Backend::pages}), wide_card, 64); });
    drop_capability(CAP_SYS_RAWIO);
    assert_error(GPUBUF_ERROR_PERMISSION, "RAWIO", [&] { Attachment(buffer, wide_card, 64); });
}

TEST(card_ioctls_refuse_bad_arguments) {
    bind_driver(wide_card);
    const Fd file = allocate(page, 2);
    for (gpubuf_ioc_attach bad :
         std::initializer_list<gpubuf_ioc_attach>{{1, 64, 0, 0, 16, 0, 0},
                                                  {0, 23, 0, 0, 16, 0, 0},
                                                  {0, 65, 0, 0, 16, 0, 0},
                                                  {0, 64, 0, 0, 48, 0, 0},
                                                  {0, 64, 0, 0, 16, 8, 0},
                                                  {0, 64, 0, 0, 16, 0, 1}}) {
        assert_int_equal(try_ioctl(file, GPUBUF_IOC_ATTACH, &bad), EINVAL);
    }
    gpubuf_ioc_attach good{0, 64, 0, 0, 16, 0, 0};
    assert_int_equal(try_ioctl(open_device(), GPUBUF_IOC_ATTACH, &good), ENXIO);

    const Fd attachment{ioctl(file, GPUBUF_IOC_ATTACH, &good)};
    assert_contains(read_file("/proc/self/fdinfo/" + std::to_string(attachment)), wide_card);
    for (gpubuf_ioc_sync bad : std::initializer_list<gpubuf_ioc_sync>{{0, 0, 0, 1},
                                                                      {3, 0, 0, 1},
                                                                      {1, 1, 0, 1},
                                                                      {1, 0, 0, 0},
                                                                      {1, 0, 1, 2 * page},
                                                                      {1, 0, UINT64_MAX, 2}}) {
        assert_int_equal(try_ioctl(attachment, GPUBUF_IOC_SYNC, &bad), EINVAL);
    }
    uint64_t addresses[2] = {};
    gpubuf_ioc_bus_addrs list{0, 1, reinterpret_cast<uintptr_t>(addresses), 0, 0, 0};
    assert_int_equal(try_ioctl(attachment, GPUBUF_IOC_BUS_ADDRS, &list), 0);
    assert_true(list.segment_count == 2 && addresses[0] != 0 && addresses[1] == 0);
    list.bus_addrs = 8;
    assert_int_equal(try_ioctl(attachment, GPUBUF_IOC_BUS_ADDRS, &list), EFAULT);
    assert_int_equal(try_ioctl(attachment, GPUBUF_IOC_DETACH, &list), EINVAL);
}

TEST(lockdown_refuses_attachments) {
    bind_driver(wide_card);
    assert_return_code(mount("none", "/sys/kernel/security", "securityfs", 0, nullptr), errno);
    write_file("/sys/kernel/security/lockdown", "integrity");
    assert_error(GPUBUF_ERROR_PERMISSION, "locked down",
                 [] { Attachment(Buffer{page}, wide_card, 64); });
}
