// SPDX-License-Identifier: MIT
// The registers of QEMU's `edu` card, driven through sysfs. For an FPGA, this is the file to
// replace.
#pragma once

#include <chrono>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <system_error>
#include <thread>

#include <fcntl.h>
#include <linux/pci_regs.h>
#include <sys/mman.h>
#include <unistd.h>

class EduCard {
public:
    /// The card has one buffer of its own. QEMU aborts on a transfer that fills it.
    static constexpr size_t max_transfer = 4095;

    /// `address` is as in /sys/bus/pci/devices.
    explicit EduCard(const std::string &address)
        : config_{"/sys/bus/pci/devices/" + address + "/config"} {
        const File bar{"/sys/bus/pci/devices/" + address + "/resource0"};
        bar_ = mmap(nullptr, bar_size, PROT_READ | PROT_WRITE, MAP_SHARED, bar.fd, 0);
        check(bar_ != MAP_FAILED, "cannot map the card's registers");
    }

    EduCard(const EduCard &) = delete;
    EduCard &operator=(const EduCard &) = delete;
    ~EduCard() { munmap(bar_, bar_size); }

    [[nodiscard]] bool is_bus_master() const { return (command() & PCI_COMMAND_MASTER) != 0; }

    /// Do this after attaching: the card can write to memory from here on.
    void enable() const {
        const auto enabled = uint16_t(command() | PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
        check(pwrite(config_.fd, &enabled, 2, PCI_COMMAND) == 2, "cannot enable the card");
    }

    void start_reading(uint64_t bus_addr, size_t size) { start(bus_addr, own_buffer, size, 0); }

    /// `from` is an offset in the card's own buffer.
    void start_writing(uint64_t bus_addr, size_t size, size_t from = 0) {
        start(own_buffer + from, bus_addr, size, to_ram);
    }

    [[nodiscard]] bool is_busy() const { return (reg(dma_command) & running) != 0; }

    void wait() const {
        using namespace std::chrono_literals;
        const auto deadline = std::chrono::steady_clock::now() + 10s;
        while (is_busy()) {
            if (std::chrono::steady_clock::now() > deadline) {
                throw std::runtime_error{"the card did not finish its transfer"};
            }
            std::this_thread::sleep_for(1ms);
        }
    }

private:
    enum Register { dma_source = 0x80, dma_target = 0x88, dma_size = 0x90, dma_command = 0x98 };
    static constexpr uint64_t running = 1;
    static constexpr uint64_t to_ram = 2;
    static constexpr uint64_t own_buffer = 0x40000;
    static constexpr size_t bar_size = 1 << 20;

    struct File {
        explicit File(const std::string &path) : fd{open(path.c_str(), O_RDWR | O_CLOEXEC)} {
            check(fd >= 0, "cannot open the card in sysfs; give its address as `lspci -D` does");
        }
        File(const File &) = delete;
        File &operator=(const File &) = delete;
        ~File() { close(fd); }

        int fd;
    };

    static void check(bool good, const char *what) {
        if (!good) {
            throw std::system_error{errno, std::generic_category(), what};
        }
    }

    [[nodiscard]] uint16_t command() const {
        uint16_t value = 0;
        check(pread(config_.fd, &value, 2, PCI_COMMAND) == 2, "cannot read the card's state");
        return value;
    }

    [[nodiscard]] volatile uint64_t &reg(Register offset) const {
        return static_cast<volatile uint64_t *>(bar_)[offset / sizeof(uint64_t)];
    }

    void start(uint64_t source, uint64_t target, size_t size, uint64_t direction) {
        reg(dma_source) = source;
        reg(dma_target) = target;
        reg(dma_size) = size;
        reg(dma_command) = running | direction;
    }

    File config_;
    void *bar_ = nullptr;
};
