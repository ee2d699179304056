// SPDX-License-Identifier: MIT
// The DMA engine of QEMU's `edu` card.
#pragma once

#include <linux/pci_regs.h>

#include "machine.hpp"

namespace test {

inline std::string card_file(const std::string &card, const char *name) {
    return "/sys/bus/pci/devices/" + card + "/" + name;
}

class EduCard {
public:
    explicit EduCard(const std::string &card)
        : EduCard{card, Fd{card_file(card, "resource0"), O_RDWR}, 0} {}

    /// With the card's registers at `offset` in `file`.
    EduCard(const std::string &card, int file, off_t offset)
        : config_{card_file(card, "config"), O_RDWR}, bar_{file, page, offset} {}

    [[nodiscard]] bool is_bus_master() const { return (pci_command() & PCI_COMMAND_MASTER) != 0; }

    void enable() const {
        const uint16_t value = pci_command() | PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER;
        assert_int_equal(pwrite(config_, &value, sizeof value, PCI_COMMAND), sizeof value);
    }

    void start_reading(uint64_t bus_addr, size_t size) { start(bus_addr, card_buffer, size, run); }

    void start_writing(uint64_t bus_addr, size_t size) {
        start(card_buffer, bus_addr, size, run | to_ram);
    }

    [[nodiscard]] bool is_busy() const { return (dma().command & run) != 0; }

    void wait() const {
        assert_true(eventually([this] { return !is_busy(); }));
    }

private:
    struct DmaRegisters {
        uint64_t source, target, size, command;
    };

    static constexpr size_t dma_offset = 0x80;
    static constexpr uint64_t card_buffer = 0x40000;
    static constexpr uint64_t run = 1;
    static constexpr uint64_t to_ram = 2;

    [[nodiscard]] volatile DmaRegisters &dma() const {
        return *reinterpret_cast<volatile DmaRegisters *>(bar_.data() + dma_offset);
    }

    [[nodiscard]] uint16_t pci_command() const {
        uint16_t value = 0;
        assert_int_equal(pread(config_, &value, sizeof value, PCI_COMMAND), sizeof value);
        return value;
    }

    void start(uint64_t source, uint64_t target, size_t size, uint64_t command) {
        dma().source = source;
        dma().target = target;
        dma().size = size;
        dma().command = command;
    }

    Fd config_;
    Mapping bar_;
};

} // namespace test
