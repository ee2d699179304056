// SPDX-License-Identifier: MIT
#include "memory/dma.hpp"

#include "memory/module.hpp"
#include "os/new_fd.hpp"

#include <array>
#include <charconv>
#include <cstdio>
#include <filesystem>

namespace gpubuf::impl {
namespace {

// Takes the hex field after the last `separator`, or all that is left, off the end of `text`.
bool take_field(std::string_view &text, char separator, uint32_t most, uint32_t &value) {
    const size_t at = text.rfind(separator);
    const std::string_view field = text.substr(at + 1);
    text = text.substr(0, at == std::string_view::npos ? 0 : at);
    const auto [end, error] = std::from_chars(field.begin(), field.end(), value, 16);
    return error == std::errc{} && end == field.end() && value <= most;
}

// As lspci, sysfs or nvidia-smi print it, with or without the domain.
gpubuf_ioc_attach parse_card(std::string_view card) {
    constexpr std::string_view blanks = " \t\r\n";
    std::string_view text = card.substr(0, card.find_last_not_of(blanks) + 1);
    text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));

    uint32_t function = 0;
    uint32_t device = 0;
    uint32_t bus = 0;
    gpubuf_ioc_attach attach{};
    if (!take_field(text, '.', 7, function) || !take_field(text, ':', 31, device) ||
        !take_field(text, ':', 255, bus) ||
        (!text.empty() && !take_field(text, '\0', INT32_MAX, attach.pci_domain)) || !text.empty()) {
        fail(GPUBUF_ERROR_INVALID, quote(card),
             " is no PCI address like 0000:03:00.0; see lspci -D");
    }
    attach.pci_bus = static_cast<uint8_t>(bus);
    attach.pci_device = static_cast<uint8_t>(device);
    attach.pci_function = static_cast<uint8_t>(function);
    return attach;
}

std::string name_of(const gpubuf_ioc_attach &card) {
    std::array<char, 32> name{};
    std::snprintf(name.data(), name.size(), "%04x:%02x:%02x.%x", card.pci_domain, card.pci_bus,
                  card.pci_device, card.pci_function);
    return name.data();
}

std::string driver_of(const std::string &card) {
    std::error_code unbound;
    const auto link =
        std::filesystem::read_symlink("/sys/bus/pci/devices/" + card + "/driver", unbound);
    return unbound ? "no driver" : quote(link.filename().string());
}

[[noreturn]] void fail_attach(int error, const std::string &card, unsigned bits) {
    const std::string what = "cannot attach the buffer to card " + card;
    switch (error) {
    case ENODEV:
        fail(GPUBUF_ERROR_NO_DEVICE, what, ": there is no such card; see lspci -D");
    case EPERM:
        fail(GPUBUF_ERROR_PERMISSION, what,
             ": that needs CAP_SYS_RAWIO, and a kernel that is not locked down; or use VFIO");
    case EBUSY:
        fail(GPUBUF_ERROR_BUSY, what, ": it is bound to ", driver_of(card),
             "; bind it to uio_pci_generic or pci-stub, outside any group that VFIO has, or give "
             "its own driver a dma-buf");
    case ERANGE:
        fail(GPUBUF_ERROR_UNREACHABLE, what, ": the buffer lies above what ", bits,
             " address bits reach, and would be copied through a bounce buffer; allocate it with ",
             "max_phys_addr = ", hex_text(UINT64_MAX >> (64 - bits)), ", or turn the IOMMU on");
    case ENOSPC:
        fail(GPUBUF_ERROR_UNREACHABLE, what, ": the IOMMU has no room for it within ", bits,
             " address bits; use less memory, or smaller segments");
    case EOPNOTSUPP:
        fail(GPUBUF_ERROR_UNSUPPORTED, what,
             ": this machine copies all of its DMA through bounce buffers, or has no PCI");
    default:
        fail_system(error, what);
    }
}

} // namespace

Fd export_range(const Memory &memory, size_t offset, size_t size, bool read_only) {
    require_module(memory, "dma-buf");
    if (offset % page_size() != 0) {
        fail(GPUBUF_ERROR_INVALID, "cannot export from offset ", offset,
             ": it is not a multiple of ", page_size());
    }
    gpubuf_ioc_export range{};
    range.flags = read_only ? GPUBUF_EXPORT_READ_ONLY : 0;
    range.offset = offset;
    range.size = round_up(size, page_size());
    return adopt(ioctl(memory.fd.get(), GPUBUF_IOC_EXPORT, &range), "cannot export a dma-buf");
}

Attachment::Attachment(const Memory &memory, size_t size, std::string_view card,
                       unsigned address_bits)
    : size_{size}, segment_size_{memory.segment_size}, bus_addrs_(memory.segment_count) {
    gpubuf_ioc_attach attach = parse_card(card);
    attach.address_bits = address_bits;
    card_ = name_of(attach);
    if (address_bits < 24 || address_bits > 64) {
        fail(GPUBUF_ERROR_INVALID, "a card has 24 to 64 address bits, not ", address_bits);
    }
    require_module(memory, "bus address");

    fd_ = PrivateFd{[&] {
        Fd fd = adopt(ioctl(memory.fd.get(), GPUBUF_IOC_ATTACH, &attach));
        if (!fd) {
            fail_attach(errno, card_, address_bits);
        }
        return fd;
    }};

    gpubuf_ioc_bus_addrs list{};
    list.capacity = static_cast<uint32_t>(bus_addrs_.size());
    list.bus_addrs = reinterpret_cast<uintptr_t>(bus_addrs_.data());
    call(GPUBUF_IOC_BUS_ADDRS, &list);
}

uint64_t Attachment::bus_addr(size_t offset) const {
    require_range(offset, 1, size_);
    gpubuf_ioc_bus_addrs still_attached{};
    call(GPUBUF_IOC_BUS_ADDRS, &still_attached);
    return bus_addrs_[offset / segment_size_] + offset % segment_size_;
}

void Attachment::sync(size_t offset, size_t size, uint32_t direction) const {
    require_range(offset, size, size_);
    gpubuf_ioc_sync range{.flags = direction, .reserved = 0, .offset = offset, .size = size};
    call(GPUBUF_IOC_SYNC, &range);
}

void Attachment::detach() {
    call(GPUBUF_IOC_DETACH, nullptr);
}

void Attachment::call(unsigned long request, void *argument) const {
    const int error = fd_.of("this attachment").control(request, argument);
    if (error == ENODEV) {
        fail(GPUBUF_ERROR_NO_DEVICE, "the buffer is no longer attached to card ", card_,
             ": it was detached, or the card was unbound or removed");
    }
    if (error != 0) {
        fail_system(error, "cannot use the attachment to card " + card_);
    }
}

} // namespace gpubuf::impl
