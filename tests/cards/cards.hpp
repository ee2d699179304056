// SPDX-License-Identifier: MIT
// The guest's two `edu` cards.
#pragma once

#include "edu.hpp"

namespace test {

inline const std::string wide_card = "0000:00:10.0";   // 64 address bits
inline const std::string narrow_card = "0000:00:11.0"; // 32

inline constexpr size_t transfer = 4088;

inline void unbind(const std::string &card) {
    if (access(card_file(card, "driver").c_str(), F_OK) == 0) {
        write_file(card_file(card, "driver/unbind"), card);
    }
}

/// pci-stub by default: uio_pci_generic clears bus mastering by itself, and would hide a fault.
inline void bind_driver(const std::string &card, const std::string &driver = "pci-stub") {
    modprobe(driver);
    unbind(card);
    write_file(card_file(card, "driver_override"), driver);
    write_file("/sys/bus/pci/drivers_probe", card);
}

} // namespace test
