// SPDX-License-Identifier: MIT
// The model for an FPGA whose frames are followed as they arrive. The card writes each band into a
// ring's slot, and then the slot's progress word. An early reader checks every band as it comes.
#include "edu_card.hpp"

#include <gpubuf/gpubuf.hpp>

#include <algorithm>
#include <cstdio>
#include <future>
#include <vector>

#include <endian.h>

namespace {

constexpr uint32_t width = 64;
constexpr uint32_t band_rows = 8;
constexpr uint32_t bands = 3;
constexpr size_t band_size = size_t{width} * band_rows;
constexpr size_t slot_count = 2;
constexpr uint32_t frame_count = 3;

uint8_t pixel(uint32_t frame, uint32_t band) {
    return static_cast<uint8_t>(1 + frame * bands + band);
}

// The edu card has no sensor, and can only copy from its own memory. So this is loaded into it
// before each frame: the pixels, and the count that follows each band.
struct CardMemory {
    uint8_t pixels[bands][band_size];
    uint32_t counts[bands];
};

void load(EduCard &card, const gpubuf::Buffer &staging, const gpubuf::Attachment &attachment,
          uint32_t frame) {
    CardMemory &memory = staging.host<CardMemory>().front();
    for (uint32_t band = 0; band < bands; ++band) {
        std::ranges::fill(memory.pixels[band], pixel(frame, band));
        memory.counts[band] = htole32((band + 1) * band_size);
    }
    attachment.sync_for_device(0, sizeof memory);
    card.start_reading(attachment.bus_addr(), sizeof memory);
    card.wait();
}

// Returns the number of bands that were right, and were seen before the frame was published.
uint32_t follow(gpubuf::Reader reader) {
    uint32_t seen = 0;
    for (uint32_t number = 0; auto frame = reader.next(); ++number) {
        for (uint32_t band = 0; band < bands; ++band) {
            frame->wait((band + 1) * band_size);
            const bool early = !frame->try_wait();
            const auto pixels = frame->bytes<uint8_t>().subspan(band * band_size, band_size);
            const bool right = std::ranges::count(pixels, pixel(number, band)) == band_size;
            std::printf("slot %zu, band %u: %s, %s the publish\n", frame->slot_index(), band,
                        right ? "right" : "wrong", early ? "before" : "after");
            if (!right) {
                throw std::runtime_error{"a band is wrong"};
            }
            seen += early ? 1 : 0;
        }
    }
    return seen;
}

uint32_t capture(const char *address) {
    constexpr unsigned address_bits = 32;
    const gpubuf::MemoryOptions low{.max_phys_addr = UINT32_MAX, .label = "edu"};
    std::future<uint32_t> seen; // first, so that an exception ends the ring before this waits
    gpubuf::Ring ring{gpubuf::make_format(gpubuf::fourcc("GREY"), width, bands * band_rows),
                      slot_count,
                      low,
                      {.in_order = true}};
    const gpubuf::Buffer staging{sizeof(CardMemory), low};
    gpubuf::Attachment slots{ring.buffer(), address, address_bits};
    gpubuf::Attachment source{staging, address, address_bits};
    EduCard card{address};
    card.enable();
    seen = std::async(std::launch::async, follow, ring.reader({.early = true}));

    for (uint32_t frame = 0; frame < frame_count; ++frame) {
        load(card, staging, source, frame);
        gpubuf::RingSlot slot = ring.acquire();
        slots.sync_for_device(slot.offset(), slot.size());
        slots.sync_for_device(slot.progress_offset(), sizeof(uint32_t));
        slot.begin();
        // An FPGA would make these transfers by itself. The CPU writes neither pixels nor progress.
        for (uint32_t band = 0; band < bands; ++band) {
            card.start_writing(slots.bus_addr(slot.offset() + band * band_size), band_size,
                               band * band_size);
            card.wait();
            card.start_writing(slots.bus_addr(slot.progress_offset()), sizeof(uint32_t),
                               offsetof(CardMemory, counts) + band * sizeof(uint32_t));
            card.wait();
        }
        slots.sync_for_cpu(slot.offset(), slot.size());
        slot.publish();
    }
    slots.detach(); // the card is idle
    source.detach();
    ring.end();
    return seen.get();
}

} // namespace

int main(int argc, char **argv) {
    if (argc != 2) {
        std::fputs("usage: edu-rows PCI_ADDRESS\n", stderr);
        return 2;
    }
    try {
        const uint32_t seen = capture(argv[1]);
        std::printf("%u of %u bands were seen before their frame was published\n", seen,
                    frame_count * bands);
        return seen != 0 ? 0 : 1;
    } catch (const std::exception &error) {
        std::fprintf(stderr, "edu-rows: %s\n", error.what());
        return 1;
    }
}
