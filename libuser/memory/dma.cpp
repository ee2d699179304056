// SPDX-License-Identifier: MIT
#include "memory/dma.hpp"

#include "base/new_fd.hpp"
#include "memory/module.hpp"

#include <algorithm>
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
gpubuf_ioc_attach parse_card(std::string_view card, unsigned address_bits) {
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
    if (address_bits < 24 || address_bits > 64) {
        fail(GPUBUF_ERROR_INVALID, "a card has 24 to 64 address bits, not ", address_bits);
    }
    attach.address_bits = address_bits;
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

[[noreturn]] void fail_attach(int error, const gpubuf_ioc_attach &card) {
    const std::string what = "cannot attach the buffer to card " + name_of(card);
    const unsigned bits = card.address_bits;
    switch (error) {
    case ENODEV:
        fail(GPUBUF_ERROR_NO_DEVICE, what, ": there is no such card; see lspci -D");
    case EPERM:
        fail(GPUBUF_ERROR_PERMISSION, what,
             ": that needs CAP_SYS_RAWIO, and a kernel that is not locked down; or use VFIO");
    case EBUSY:
        fail(GPUBUF_ERROR_BUSY, what, ": it is bound to ", driver_of(name_of(card)),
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

[[noreturn]] void fail_import(int error, const gpubuf_ioc_attach &card) {
    const std::string what = "cannot attach the dma-buf to card " + name_of(card);
    switch (error) {
    case EBADF:
        fail(GPUBUF_ERROR_INVALID, what, ": the fd is not a dma-buf");
    case EACCES:
        fail(GPUBUF_ERROR_PERMISSION, what, ": it is read-only; export it with O_RDWR");
    case ERANGE:
        fail(GPUBUF_ERROR_UNREACHABLE, what, ": it lies above what ", card.address_bits,
             " address bits reach; turn the IOMMU on");
    case EXDEV:
        fail(GPUBUF_ERROR_UNREACHABLE, what,
             ": its exporter refuses this card. For a GPU, that means that the PCI topology allows "
             "no peer-to-peer DMA between them; see lspci -t, or use host memory");
    default:
        fail_attach(error, card);
    }
}

} // namespace

Fd export_range(const Memory &memory, size_t offset, size_t size, bool read_only) {
    if (!memory.on_device) {
        require_module(memory, "dma-buf");
    } else if (memory.borrowed || read_only) {
        fail(GPUBUF_ERROR_UNSUPPORTED,
             "a dma-buf of device memory is always writable, so only the "
             "process that allocated it can export one, and not read-only");
    }
    if (offset % page_size() != 0) {
        fail(GPUBUF_ERROR_INVALID, "cannot export from offset ", offset,
             ": it is not a multiple of ", page_size());
    }
    gpubuf_ioc_export range{};
    range.flags = read_only ? GPUBUF_EXPORT_READ_ONLY : 0;
    range.offset = offset;
    range.size = round_up(size, page_size());
    return memory.on_device ? memory.on_device->export_dmabuf(offset, round_up(size, page_size()))
                            : adopt(ioctl(memory.fd.get(), GPUBUF_IOC_EXPORT, &range),
                                    "cannot export a dma-buf");
}

Attachment::Attachment(const Memory &memory, size_t size, std::string_view card,
                       unsigned address_bits)
    : card_{parse_card(card, address_bits)} {
    if (memory.on_device) {
        attach_dmabuf(export_range(memory, 0, size, false).get(), memory.segment_size);
    } else {
        require_module(memory, "bus address");
        attach(memory.fd, GPUBUF_IOC_ATTACH, &card_, 0);
    }
    size_ = size;
}

Attachment::Attachment(int dmabuf, size_t slot_size, std::string_view card, unsigned address_bits)
    : card_{parse_card(card, address_bits)} {
    attach_dmabuf(dmabuf, slot_size);
}

void Attachment::attach_dmabuf(int dmabuf, size_t slot_size) {
    gpubuf_ioc_attach_dmabuf request{dmabuf, 0, card_};
    attach(open_module(), GPUBUF_IOC_ATTACH_DMABUF, &request, slot_size);
}

void Attachment::attach(const Fd &device, unsigned long request, void *argument, size_t slot_size) {
    fd_ = PrivateFd{[&] {
        Fd fd = adopt(ioctl(device.get(), request, argument));
        if (!fd) {
            request == GPUBUF_IOC_ATTACH ? fail_attach(errno, card_) : fail_import(errno, card_);
        }
        return fd;
    }};

    gpubuf_ioc_bus_ranges list{};
    call(GPUBUF_IOC_BUS_RANGES, &list);
    std::vector<gpubuf_ioc_bus_range> ranges(list.capacity = list.range_count);
    list.ranges = reinterpret_cast<uintptr_t>(ranges.data());
    call(GPUBUF_IOC_BUS_RANGES, &list);

    for (const auto [bus_addr, size] : ranges) {
        if (slot_size != 0 && size_ % slot_size != 0) {
            detach(); // or closing would stop the card's other transfers
            fail(GPUBUF_ERROR_UNREACHABLE, "cannot attach the dma-buf to card ", name_of(card_),
                 ": slot ", size_ / slot_size, " is split on the bus, at byte ", size_,
                 "; use smaller slots, or turn the IOMMU on");
        }
        ranges_.push_back({size_, bus_addr});
        size_ += static_cast<size_t>(size);
    }
}

gpubuf_bus_range Attachment::range_at(size_t offset) const {
    require_range(offset, 1, size_);
    gpubuf_ioc_bus_ranges none{};
    call(GPUBUF_IOC_BUS_RANGES, &none); // which fails once the attachment has ended

    const auto next = std::ranges::upper_bound(ranges_, offset, {}, &Range::offset);
    const uint64_t end = next != ranges_.end() ? std::min<uint64_t>(next->offset, size_) : size_;
    return {next[-1].bus_addr + (offset - next[-1].offset), end - offset};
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
        fail(GPUBUF_ERROR_NO_DEVICE, "the buffer is no longer attached to card ", name_of(card_),
             ": it was detached, or the card was unbound or removed");
    }
    if (error != 0) {
        fail_system(error, "cannot use the attachment to card " + name_of(card_));
    }
}

} // namespace gpubuf::impl
