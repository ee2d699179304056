// SPDX-License-Identifier: MIT
// A user-space driver, as the model for an FPGA: the card copies a "frame" from one slot of a pool
// into another, by bus address. docs/cards.md explains each step.
#include "edu_card.hpp"

#include <gpubuf/gpubuf.hpp>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <numeric>

namespace {

constexpr unsigned address_bits = 32;
constexpr size_t frame_size = EduCard::max_transfer;

bool copy_by_dma(const char *address) {
    gpubuf::Pool pool{frame_size, 2, {.max_phys_addr = UINT32_MAX, .label = "edu"}};
    // From here on, an exception or a crash stops the card before its memory is freed.
    gpubuf::Attachment attachment{pool.buffer(), address, address_bits};
    EduCard card{address};
    card.enable();

    const gpubuf::Slot from = pool.acquire();
    const gpubuf::Slot to = pool.acquire();
    std::iota(from.host<uint8_t>().begin(), from.host<uint8_t>().end(), uint8_t{1});

    attachment.sync_for_device(from.offset(), frame_size);
    card.start_reading(attachment.bus_addr(from.offset()), frame_size);
    card.wait();

    attachment.sync_for_device(to.offset(), frame_size);
    card.start_writing(attachment.bus_addr(to.offset()), frame_size);
    card.wait();
    attachment.sync_for_cpu(to.offset(), frame_size);
    std::printf("the card wrote %zu bytes at bus address %#" PRIx64 "\n", frame_size,
                attachment.bus_addr(to.offset()));

    attachment.detach(); // the card is idle
    return std::ranges::equal(from.host(), to.host());
}

} // namespace

int main(int argc, char **argv) {
    if (argc != 2) {
        std::fputs("usage: edu-driver PCI_ADDRESS\n", stderr);
        return 2;
    }
    try {
        const bool same = copy_by_dma(argv[1]);
        std::puts(same ? "the copy is right" : "the copy is wrong");
        return same ? 0 : 1;
    } catch (const std::exception &error) {
        std::fprintf(stderr, "edu-driver: %s\n", error.what());
        return 1;
    }
}
