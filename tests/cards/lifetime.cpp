// SPDX-License-Identifier: MIT
// A card is stopped before its memory goes, however the attachment ends.
#include <csignal>
#include <cstring>
#include <optional>
#include <thread>

#include <sys/wait.h>

#include "cards.hpp"

using namespace gpubuf;
using namespace test;

namespace {

// Has the card write `buffer`'s first page over its second, for ever. It also forks a child that
// outlives it, and that would keep the attachment open if the library let it.
pid_t start_driver(const Buffer &buffer) {
    const pid_t driver = fork();
    if (driver != 0) {
        return driver;
    }
    const Attachment attachment{buffer, wide_card, 64};
    if (fork() == 0) {
        pause();
    }
    EduCard card{wide_card};
    card.enable();
    card.start_reading(attachment.bus_addr(), transfer);
    for (;;) {
        card.wait();
        card.start_writing(attachment.bus_addr(page), transfer);
    }
}

void assert_ended(Attachment &attachment) {
    assert_error(GPUBUF_ERROR_NO_DEVICE, "no longer", [&] { (void)attachment.bus_addr(); });
    assert_error(GPUBUF_ERROR_NO_DEVICE, "no longer", [&] { attachment.sync_for_cpu(0, 1); });
    assert_error(GPUBUF_ERROR_NO_DEVICE, "no longer", [&] { attachment.detach(); });
}

} // namespace

TEST(card_is_stopped_when_its_driver_is_killed_mid_transfer) {
    bind_driver(wide_card);
    const EduCard card{wide_card};
    const Buffer buffer{2 * page}; // this process maps it throughout
    const Bytes target = buffer.host().subspan(page, transfer);
    fill(buffer.host().first(transfer), 1);

    for (bool mid_transfer = false; !mid_transfer;) {
        const pid_t driver = start_driver(buffer);
        assert_true(eventually([&] { return is_filled(target, 1) && card.is_busy(); }));
        assert_true(card.is_bus_master());
        kill(driver, SIGKILL);
        assert_int_equal(waitpid(driver, nullptr, 0), driver);
        assert_false(card.is_bus_master());

        std::memset(target.data(), 0, transfer);
        mid_transfer = card.is_busy();
        card.wait();
        assert_true(is_zero(target));
    }
}

TEST(card_keeps_the_memory_and_is_left_running_only_by_detach) {
    bind_driver(wide_card);
    const EduCard card{wide_card};
    for (const bool detach : {true, false}) {
        const Usage usage;
        std::optional<Attachment> attachment{std::in_place, Buffer{huge_size}, wide_card, 64};
        card.enable();
        assert_int_equal(usage.bytes(), huge_size);
        assert_int_equal(try_rmmod(), EWOULDBLOCK);
        in_child([&] {
            assert_error(GPUBUF_ERROR_FORKED, "fork", [&] { attachment->detach(); });
            attachment.reset();
        });
        assert_true(card.is_bus_master());

        if (detach) {
            attachment->detach();
            assert_ended(*attachment);
        }
        attachment.reset();
        assert_int_equal(card.is_bus_master(), detach);
        assert_true(usage.returns_to_zero());
    }
}

TEST(card_unbound_while_attached_is_stopped_and_unmapped) {
    bind_driver(wide_card);
    bind_driver(narrow_card);
    const Usage usage;
    Attachment attachment{Buffer{huge_size}, wide_card, 64};
    const Attachment other{Buffer{page}, narrow_card, 64};
    const EduCard card{wide_card};
    card.enable();

    unbind(wide_card);
    assert_false(card.is_bus_master());
    assert_ended(attachment);
    assert_int_equal(usage.bytes(), page);
    other.sync_for_device(0, page);
}

TEST(card_removed_while_attached_then_closing_and_unloading_is_harmless) {
    bind_driver(wide_card);
    {
        const Buffer buffer{huge_size};
        Attachment attachment{buffer, wide_card, 64};
        EduCard{wide_card}.enable();
        write_file(card_file(wide_card, "remove"), "1");
        assert_ended(attachment);
        fill(buffer.host(), 1);
    }
    const Reloaded unloads{""};
    write_file("/sys/bus/pci/rescan", "1");
    bind_driver(wide_card);
    assert_int_not_equal(Attachment(Buffer{page}, wide_card, 64).bus_addr(), 0);
}

// The buffer is uncharged at the very end of its attachment's teardown. A round can be missed if
// this thread gets no CPU in time.
TEST(card_syncs_while_another_card_is_being_torn_down) {
    bind_driver(wide_card);
    bind_driver(narrow_card);
    const Attachment other{Buffer{page}, narrow_card, 64};
    const EduCard card{wide_card};
    bool overlapped = false;
    for (int round = 0; round < 5 && !overlapped; ++round) {
        const Usage usage;
        std::optional<Attachment> large{std::in_place, Buffer{512 * MiB}, wide_card, 64};
        card.enable();
        const std::jthread closing{[&large] { large.reset(); }};
        while (card.is_bus_master()) {
        }
        other.sync_for_cpu(0, page);
        overlapped = usage.bytes() != 0;
    }
    assert_true(overlapped);
}

// Only the Arm guest's DMA is not coherent. QEMU has no caches, so this traces the calls that would
// invalidate them: a sync for the CPU, and an unmapping that does not skip its own.
TEST(incoherent_unmapping_keeps_the_cpus_writes) {
    const std::string tracing = "/sys/kernel/tracing/";
    const std::string events = tracing + "events/dma/";
    const std::string of_the_card = "device == \"" + wide_card + "\"";
    const std::string skips_the_sync = "attrs & 32"; // DMA_ATTR_SKIP_CPU_SYNC
    const auto enable = [&events](const char *value) {
        write_file(events + "dma_sync_single_for_cpu/enable", value);
        write_file(events + "dma_unmap_page/enable", value);
    };
    bind_driver(wide_card);
    write_file(events + "dma_sync_single_for_cpu/filter", of_the_card);
    write_file(events + "dma_unmap_page/filter", of_the_card + " && !(" + skips_the_sync + ")");
    enable("1");
    Attachment{Buffer{2 * page}, wide_card, 64}.sync_for_cpu(0, 77);
    enable("0");
    const std::string trace = read_file(tracing + "trace");
    assert_contains(trace, "size=77");
    assert_int_equal(trace.find("dma_sync_single_for_cpu"), trace.rfind("dma_sync_single_for_cpu"));
    assert_int_equal(trace.find("dma_unmap_page"), std::string::npos);
}
